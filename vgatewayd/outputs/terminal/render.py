"""States, names and times for a terminal. Text from outside never becomes markup."""

from datetime import datetime

from rich.text import Text

from vgatewayd.core.logging import printable
from vgatewayd.outputs.overview import GRAVE, NO_VERDICT, WARNING, WELL, Payload, tone

FIRST_CALENDAR_TIME = 1e9  # A smaller time counts from the log's start, or from a boot.
LAST_CALENDAR_TIME = 1e11

_STYLES = {WELL: "green", NO_VERDICT: "dim", WARNING: "bold yellow", GRAVE: "bold red"}
_KINDS = {"dtc": "trouble code"}


def plain(text: object, style: str = "") -> Text:
    return Text(printable(text), style)


def state_text(state: str) -> Text:
    return plain(state, _STYLES[tone(state)])


def subject(event: Payload) -> Text:
    if event["kind"] == "vehicle":
        return Text("vehicle")
    kind = _KINDS.get(event["kind"], event["kind"])
    return Text.assemble(plain(kind), " ", plain(event["name"], "bold"))


def event_line(event: Payload, form: str = "%H:%M:%S") -> Text:
    return Text.assemble(
        (f"{clock(event['time'], form)} ", "dim"),
        subject(event),
        " ",
        state_text(event["state"]),
        ": ",
        plain(event["reason"]),
    )


def clock(time: float, form: str = "%H:%M:%S") -> str:
    if FIRST_CALENDAR_TIME < time < LAST_CALENDAR_TIME:
        return datetime.fromtimestamp(time).strftime(form)
    return f"{time:.1f} s"


def duration(seconds: float) -> str:
    for size, unit in ((86400, "days"), (3600, "h"), (60, "min")):
        if seconds >= 2 * size:
            return f"{seconds / size:.0f} {unit}"
    return f"{seconds:.0f} s"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
