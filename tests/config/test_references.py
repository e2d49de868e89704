import runpy
import tomllib
from pathlib import Path

from vgatewayd.config.root import Config

ROOT = Path(__file__).parents[2]
SCRIPT = runpy.run_path(str(ROOT / "scripts/write-references"))


def test_the_references_are_current():
    for page, text in SCRIPT["pages"]():
        assert page.read_text(encoding="utf-8") == text, "run scripts/write-references"


def test_every_key_of_the_config_is_explained():
    rows = "\n".join(SCRIPT["config_sections"]({})).splitlines()
    assert "- `channel` (text; required): " in "\n".join(rows)
    assert [row for row in rows if row.startswith("- ") and ": " not in row] == []


def test_a_repeated_key_is_named_and_a_changed_one_is_explained():
    listing, explained = SCRIPT["listing"], {}
    listing("first", [("bus", "text", "A bus."), ("id", "integer", "Taken.")], explained)
    second = listing("second", [("bus", "text", "A bus."), ("id", "integer", "Sent.")], explained)
    assert second == "- `bus`: as in first.\n- `id` (integer): Sent."


def test_the_pages_examples_are_valid():
    pages = ("config", "topics", "dashboard", "home-assistant", "bluetooth")
    texts = "".join((ROOT / f"docs/{page}.md").read_text(encoding="utf-8") for page in pages)
    texts = texts.replace('token = "..."', f'token = "{"x" * 16}"')
    smallest, *others = (tomllib.loads(text.split("```")[0]) for text in texts.split("```toml")[1:])
    assert len(others) >= len(pages) - 1
    for example in others:
        Config.model_validate(smallest | example)
