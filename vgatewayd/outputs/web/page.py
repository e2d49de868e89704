"""Puts the static files together into one page that needs nothing else."""

import base64
import hashlib
import json
from pathlib import Path
from string import Template

_STATIC = Path(__file__).with_name("static")
_STYLES = ("uplot/uPlot.min.css", "style.css")
_SCRIPTS = ("uplot/uPlot.iife.min.js", "elements.js", "charts.js", "events.js", "cards.js")


def render_page(*main_scripts: str) -> str:
    """The page, to which `data_block`s may be appended. Its policy lets only its own script run."""
    style = "\n".join(map(_read, _STYLES))
    licence = f"/*\n{_read('uplot/LICENSE')}*/"
    script = "\n".join(['"use strict";', licence, *map(_read, (*_SCRIPTS, *main_scripts))])
    policy = (
        f"default-src 'none'; script-src {_digest(script)}; style-src {_digest(style)}; "
        "connect-src 'self'; img-src data:; base-uri 'none'; form-action 'self'"
    )
    return Template(_read("page.html")).substitute(policy=policy, style=style, script=script)


def data_block(data: object) -> str:
    """JSON for the page's script. With no `<` in it, no name can end the block."""
    text = json.dumps(data, separators=(",", ":"), allow_nan=False).replace("<", r"\u003c")
    return f'<script type="application/json">{text}</script>\n'


def _read(name: str) -> str:
    return (_STATIC / name).read_text(encoding="utf-8")


def _digest(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
