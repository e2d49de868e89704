"""The statements of a DBC, matched more leniently than cantools does, and their strict forms."""

import re
from collections.abc import Iterator

_DISGUISE = "disguised__"

_KEYWORD = (
    r"(?:VERSION|FILTER|(?:B[AOSU]|CAT|CM|ENVVAR|EV|NS|SG|SGTYPE|SIG|SIGTYPE|VAL)_(?:[A-Z]+_)*+)"
)
STRING = r'"((?:\\"(?!\s*+;)|[^"])*+)"'
_CONTINUATION = rf"\n(?![^\S\n]*+(?:{_KEYWORD}\b|\n|//))"
_STATEMENT = re.compile(
    rf'(?P<keyword>CM_)(?P<body>[^"\n]*+\s*+{STRING}[ \t]*+;)'  # may hold any lines at all
    rf'|(?P<other>{_KEYWORD})\b(?P<rest>(?:"[^"\n]*+"|[^;\n]|{_CONTINUATION})*+;?)'
    r"|(?P<junk>\S[^\n]*+)"
)
_LINE = re.compile(r"[^\n]*+(?:\n\s*+[,:(\[\"][^\n]*+)*+")

_ID = r"(0[xX][0-9A-Fa-f]{1,8}|[0-9]{1,10})\b"
_NAME = r'([^\s:;"]++)'
NUMBER = r"([-+]?(?:[0-9]{1,400}+\.?[0-9]*+|\.[0-9]++)(?:[eE][-+]?[0-9]{1,3})?)"
_TARGET = rf"(?:(BO_|SG_) {_ID} (?:(?![-+0-9.]++\s*+(?:;|$)){_NAME})?|(BU_|EV_) {_NAME})?"


def _pattern(text: str) -> re.Pattern[str]:
    """A space stands for any white space, or none."""
    return re.compile(f" {text}".replace(" ", r"\s*+"), re.DOTALL)


MESSAGE = _pattern(rf"{_ID} ([^:\n]++): ([0-9]{{1,9}})\b {_NAME}?")
SIGNAL = _pattern(
    rf"([^:\n]++): ([0-9]{{1,9}}) \| ([0-9]{{1,9}}) @ ([01]) ([-+]) \( {NUMBER} , {NUMBER} \)"
    rf' (?:\[ (?:{NUMBER} \| {NUMBER} \]|[^\]]*+\]))? (?:"([^\n]*)")?'
)
MULTIPLEX_MARK = re.compile(r"M|m[0-9]{0,20}M?")
VALUE_TABLE = _pattern(rf"{_ID} {_NAME}(.*)")
CHOICE = re.compile(rf'(?<![^\s",])(-?(?:0[xX][0-9A-Fa-f]+|[0-9]{{1,20}}))(?:\.0*)?\s*+{STRING}')
COMMENT = _pattern(rf'{_TARGET} "(.*)" ;? $')
DEFINITION = _pattern(rf"(BO_|SG_|BU_|EV_)? {STRING} (INT|HEX|FLOAT|STRING|ENUM)(.*)")
DEFAULT = _pattern(rf"{STRING} (?:{STRING}|{NUMBER}) ;? $")
ATTRIBUTE = _pattern(rf"{STRING} {_TARGET} (?:{STRING}|{NUMBER}) ;? $")
FLOAT_TYPE = _pattern(rf"{_ID} {_NAME} :? ([0-3])")
MULTIPLEX_VALUES = _pattern(rf"{_ID} {_NAME} {_NAME}(.*)")
RANGE = re.compile(r"\b([0-9]{1,20})(?:\s*+-\s*+([0-9]{1,20}))?")
SENDERS = _pattern(rf"{_ID} :([^;]*+)")


def true_name(name: str) -> str:
    disguised = re.fullmatch(rf"{_DISGUISE}((?:[0-9a-f]{{2}})+)", name)
    return bytes.fromhex(disguised[1]).decode(errors="replace") if disguised else name


def word(name: str) -> str:
    """A name that the parser accepts: the name itself, or an encoding that `true_name` undoes."""
    is_plain = name.isascii() and name.isidentifier() and not re.fullmatch(_KEYWORD, name)
    return name if is_plain else _DISGUISE + name.encode().hex()


def integer(text: str) -> int:
    return int(text, 16 if "x" in text.lower() else 10)


def decimal(text: str) -> str:
    return re.sub(r"(?<![0-9])\.", "0.", text)


def quoted(text: str) -> str:
    return '"' + text.replace('\\"', '"').rstrip("\\").replace('"', '\\"') + '"'


def split_statements(text: str) -> Iterator[tuple[int, str, str]]:
    """Each statement's line, keyword and body. Text that is no statement has no keyword."""
    line, counted, at = 1, 0, 0
    while match := _STATEMENT.search(text, at):
        line, counted = line + text.count("\n", counted, match.start()), match.start()
        keyword, body = match["keyword"] or match["other"], match["body"] or match["rest"]
        at = match.end()
        if keyword in ("BO_", "SG_"):  # These have no semicolon, so what follows is not theirs.
            first_line = _LINE.match(body)
            assert first_line
            body, at = first_line[0], match.start("rest") + first_line.end()
        yield line, keyword or "", match["junk"] or body
