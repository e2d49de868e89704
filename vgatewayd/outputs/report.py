"""The drive report: one HTML file that needs nothing else."""

from html import escape
from pathlib import Path
from types import TracebackType
from typing import Any, Self

from vgatewayd.errors import InputError
from vgatewayd.files import has_mark, open_private, writing
from vgatewayd.logging import printable
from vgatewayd.outputs.overview import Payload
from vgatewayd.outputs.view import View
from vgatewayd.outputs.web.page import data_block, render_page

SUFFIXES = (".html", ".htm")

is_report = has_mark(b"<title>vgatewayd</title>\n<style>")

_WITHHELD: Payload = {
    "name": "A private signal",
    "reason": "It holds the VIN or the position, so this report leaves the details out.",
    "suspects": [],
    "evidence": {},
}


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
        _shareable(view, found.worst)
        | {"times": found.times, "latest": _shareable(view, found.latest)}
        for found in view.overview.worst_first()
    ]
    plotted = {event["id"]: None for event in (*findings, *drive["events"]) if event["plotted"]}
    return drive | {"findings": findings, "plots": {key: view.plot(key) for key in plotted}}


def _shareable(view: View, event: Payload) -> Payload:
    return view.event(event | _WITHHELD if view.is_private(event["name"]) else event)
