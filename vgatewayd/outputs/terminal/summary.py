"""The few lines with which a replay ends in a terminal."""

from rich.console import Console
from rich.text import Text

from vgatewayd.outputs.overview import FaultSummary, trouble
from vgatewayd.outputs.terminal.render import clock, counted, duration, event_line, plain
from vgatewayd.outputs.view import View

MAX_FINDINGS = 8  # listed for one drive
MAX_QUIET_DRIVES = 3  # More than these, with nothing found, share one line.


class Summary:
    def __init__(self) -> None:
        self._quiet: list[Text] = []
        self._troubled: list[Text] = []

    def add(self, log_name: str, view: View) -> None:
        findings, checked = view.overview.worst_first(), view.overview.checked["sensor"]
        problems = [found for found in findings if found.worst["kind"] != "vehicle"] or findings
        if problems:
            outcome = Text(counted(len(problems), "problem"), "bold")
        else:
            outcome = Text("no problems", "green") if checked else Text("nothing could be checked")
        lines = [
            Text.assemble(plain(log_name, "bold"), ": ", outcome, (f" ({_scope(view)})", "dim"))
        ]
        lines += map(_finding, findings[:MAX_FINDINGS])
        if len(findings) > MAX_FINDINGS:
            lines.append(Text(f"  and {len(findings) - MAX_FINDINGS} more; --report lists them"))
        drops = view.overview.topics.get("stats", {}).get("drops", {})
        if dropped := [f"{count:,} {cause}" for cause, count in drops.items() if count]:
            lines.append(plain(f"  dropped: {', '.join(dropped)}", "dim"))
        (self._quiet if checked and not findings else self._troubled).append(Text("\n").join(lines))

    def print(self, console: Console) -> None:
        quiet = self._quiet
        if len(quiet) > MAX_QUIET_DRIVES:
            quiet = [Text.assemble(f"{len(quiet)} drives: ", ("no problems", "green"))]
        for drive in (*quiet, *self._troubled):
            console.print(drive, soft_wrap=True)


def _scope(view: View) -> str:
    length = duration((view.end or 0) - (view.start or 0))
    sensors, parts = (
        counted(len(view.overview.checked[kind]), kind) for kind in ("sensor", "part")
    )
    return f"{length}, {sensors}, {'no model for parts' if view.modelled is False else parts}"


def _finding(found: FaultSummary) -> Text:
    latest = found.latest
    notes = [f"{found.times} times"] * (found.times > 1)
    if not trouble(latest["state"]):
        notes.append(f"{latest['state']} from {clock(latest['time'])}")
    aside = plain(f" ({'; '.join(notes)})" if notes else "", "dim")
    return Text.assemble("  ", event_line(found.worst), aside)
