"""The drive report: one HTML file that needs nothing else."""

from html import escape
from pathlib import Path
from types import TracebackType
from typing import Any, Self

from vgatewayd.core.errors import InputError
from vgatewayd.core.files import has_mark, open_private, writing
from vgatewayd.core.logging import printable
from vgatewayd.outputs.overview import Payload
from vgatewayd.outputs.view import View
from vgatewayd.outputs.web.page import data_block, render_page

SUFFIXES = (".html", ".htm")

is_report = has_mark(b"<title>vgatewayd</title>\n<style>")

_NAMELESS = "A private signal"
_WITHHELD = "This is about a signal that may hold the VIN or the position, so details are left out."


class Report:
    """Writes each drive as it ends, to a draft that takes the report's place once it is whole."""

    def __init__(self, path: Path) -> None:
        if path.suffix.lower() not in SUFFIXES:  # `--report *.log` must not overwrite a log
            raise InputError(f"{path}: a report is a web page; give it a name that ends in .html")
        self._path = path
        self._draft = path.with_name(f".{path.name}.draft")

    def __enter__(self) -> Self:
        with writing(self._path), open(self._draft, "wb", opener=open_private) as file:
            file.write(render_page("report.js").encode())
        return self

    def add(self, log_name: str, view: View) -> None:
        drive = drive_json(view) | {"log": printable(log_name)}
        with writing(self._path), self._draft.open("a", encoding="utf-8") as file:
            file.write(_without_scripts(drive) + data_block(drive))

    def __exit__(
        self, kind: type[BaseException] | None, _: BaseException | None, __: TracebackType | None
    ) -> None:
        try:
            if kind is None:
                with writing(self._path):
                    self._draft.replace(self._path)
        finally:
            self._draft.unlink(missing_ok=True)


def _without_scripts(drive: dict[str, Any]) -> str:
    """The findings as plain text, since a phone's preview of an attachment runs no script."""
    lines = [f"{found['name']}: {found['state']}. {found['reason']}" for found in drive["findings"]]
    lines = lines or [
        "No problems found." if drive["checked"]["sensor"] else "Nothing could be checked."
    ]
    paragraphs = "".join(f"<p>{escape(line)}</p>" for line in lines)
    return f"<noscript><h2>{escape(drive['log'])}</h2>{paragraphs}</noscript>\n"


def drive_json(view: View) -> dict[str, Any]:
    drive: dict[str, Any] = view.as_json(private=False) | {"parking": None, "steering": None}
    drive["checked"] = {kind: len(names) for kind, names in view.overview.checked.items()}
    findings: list[Payload] = [
        view.event(found.worst) | {"times": found.times, "latest": view.event(found.latest)}
        for found in view.overview.worst_first()
    ]
    plotted = {event["id"]: None for event in (*findings, *drive["events"]) if event["plotted"]}
    drive = _shareable(drive | {"findings": findings}, view.private_names)
    return drive | {"plots": {key: view.plot(key) for key in plotted}}


def _shareable(value: Any, private: frozenset[str]) -> Any:
    """Any JSON value without the private signals' names, and without what is said of them."""
    if isinstance(value, str):
        is_about_one = any(name in value for name in private)
        return _NAMELESS if value in private else _WITHHELD if is_about_one else value
    if isinstance(value, list | tuple):
        return [_shareable(item, private) for item in value]
    if not isinstance(value, dict):
        return value
    # A verdict's reason and evidence give the readings of its subject, or of its first suspect.
    subjects = {value.get("name"), *(value.get("suspects") or ())[:1]}
    if "reason" in value and private & subjects:
        value = value | {"reason": _WITHHELD, "evidence": {}}
    return {key: _shareable(item, private) for key, item in value.items() if key not in private}
