"""Rewrites an untidy DBC as one that cantools accepts.

Each statement is matched leniently and written again in its strict form. Those that say nothing of
messages and signals, such as environment variables, are dropped without a note.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass, field

from vgatewayd.core.frames import MAX_EXTENDED_ID, MAX_STANDARD_ID
from vgatewayd.signals.dbc import syntax
from vgatewayd.signals.dbc.notes import Notes
from vgatewayd.signals.dbc.syntax import decimal, integer, quoted, split_statements, word

MAX_MESSAGE_BYTES = 4095  # the most that ISO-TP carries; J1939's transport carries 1785
MAX_SIGNAL_BITS = 64

_EXTENDED_FLAG = 0x8000_0000
_NO_NODE = "Vector__XXX"
_UNASSIGNED_SIGNALS = "VECTOR__INDEPENDENT_SIG_MSG"

_UNREADABLE = {
    "BO_": "unreadable message",
    "SG_": "unreadable signal",
    "VAL_": "malformed value table",
    "CM_": "malformed comment",
    "BA_": "malformed attribute",
}


def mend(text: str, notes: Notes, *, attributes: bool = True) -> str:
    return _Mender(notes).rewrite(text, attributes)


def _flagged(dbc_id: int) -> int:
    return dbc_id if dbc_id <= MAX_STANDARD_ID else dbc_id & MAX_EXTENDED_ID | _EXTENDED_FLAG


@dataclass
class _Definition:
    kind: str
    type_name: str
    choices: list[str] = field(default_factory=list)


class _Mender:
    def __init__(self, notes: Notes) -> None:
        self._notes = notes
        self._place = ""
        self._signals: dict[int, set[str]] = {}  # by flagged ID
        self._message: set[str] | None = None  # the signals of the message being read
        self._unassigned: int | None = None
        self._definitions: dict[str, _Definition] = {}

    def rewrite(self, text: str, attributes: bool) -> str:
        # Definitions are written in an earlier round than the statements that refer to them.
        rounds: list[dict[str, Callable[[str], str | None]]] = [
            {"BO_": self._message_line, "SG_": self._signal, "": self._junk},
            {"BA_DEF_": self._definition} if attributes else {},
            {"BA_": self._attribute, "BA_DEF_DEF_": self._default} if attributes else {},
            {
                "CM_": self._comment,
                "VAL_": self._value_table,
                "SIG_VALTYPE_": self._float_type,
                "SG_MUL_VAL_": self._multiplex_values,
                "BO_TX_BU_": self._senders,
            },
        ]
        statements = [statement for statement in split_statements(text) if statement[2].strip()]
        lines = ['VERSION ""']
        for writers in rounds:
            for line, keyword, body in statements:
                if keyword not in writers:
                    continue
                self._place = f"line {line}"
                written = writers[keyword](body)
                if written is None:
                    defect = _UNREADABLE.get(keyword, f"malformed {keyword}")
                    self._notes.left_out(defect, self._place)
                elif written.endswith(";") and not body.endswith(";"):
                    self._notes.mended("missing semicolon", self._place)
                lines.append(written or "")
        return "\n".join(lines) + "\n"

    # Each writer returns a statement's strict form: empty to drop it, None if it is unreadable.

    def _junk(self, text: str) -> str:
        if text.strip("\0\x1a") and not text.startswith(("//", "#")):
            self._notes.left_out("stray text", self._place)
            if re.search(r"\d\s+\w+\s*:\s*\d+\b(?!\s*\|)", text[:200]):  # a misspelt message
                self._message = None
        return ""

    def _message_line(self, body: str) -> str | None:
        self._message = None
        if not (match := syntax.MESSAGE.match(body)):
            return None
        dbc_id, name, length = integer(match[1]), match[2].strip(), int(match[3])
        if name == _UNASSIGNED_SIGNALS:
            self._unassigned, self._message = _flagged(dbc_id), set()
            return f"BO_ {dbc_id} {name}: 0 {_NO_NODE}"
        if dbc_id & ~_EXTENDED_FLAG > MAX_EXTENDED_ID:
            self._notes.mended("ID with bits above the 29th", self._place)
        elif dbc_id != _flagged(dbc_id):
            self._notes.mended("29-bit ID without its flag", self._place)
        if length > MAX_MESSAGE_BYTES:
            self._notes.mended("oversized message", self._place)
        self._message = self._signals.setdefault(_flagged(dbc_id), set())
        sender = word(match[4] or _NO_NODE)
        length = min(length, MAX_MESSAGE_BYTES)
        return f"BO_ {_flagged(dbc_id)} {self._declared(name)}: {length} {sender}"

    def _signal(self, body: str) -> str | None:
        if not (match := syntax.SIGNAL.match(body)):
            return None
        if self._message is None:
            self._notes.left_out("signal without a message", self._place)
            return ""
        head, start, length, order, sign, scale, offset, low, high, unit = match.groups("")
        if not 0 < int(length) <= MAX_SIGNAL_BITS or int(start) >= 8 * MAX_MESSAGE_BYTES:
            self._notes.left_out("empty or oversized signal", self._place)
            return ""
        words = head.split()
        mark = words.pop() if len(words) > 1 and syntax.MULTIPLEX_MARK.fullmatch(words[-1]) else ""
        if mark == "m":
            self._notes.mended("multiplexer marked m", self._place)
            mark = "M"
        name = " ".join(words)
        self._message.add(name)
        return (
            f" SG_ {self._declared(name)} {mark} : {start}|{length}@{order}{sign}"
            f" ({decimal(scale)},{decimal(offset)}) [{decimal(low) or 0}|{decimal(high) or 0}]"
            f" {quoted(unit)} {_NO_NODE}"
        )

    def _declared(self, name: str) -> str:
        if word(name) != name:
            self._notes.mended("irregular name", self._place)
        return word(name)

    def _reference(self, what: str, id_text: str, *signals: str) -> str:
        """How to refer to a message or its signals; empty if the file has none such."""
        dbc_id = _flagged(integer(id_text))
        if dbc_id in self._signals and self._signals[dbc_id].issuperset(signals):
            return " ".join([str(dbc_id), *map(word, signals)])
        if dbc_id != self._unassigned:
            self._notes.left_out(f"orphan {what}", self._place)
        return ""

    def _target(self, what: str, kind: str, id_text: str, signal: str) -> str:
        reference = self._reference(what, id_text, *[signal] * (kind == "SG_"))
        return reference and f"{kind} {reference}"

    def _comment(self, body: str) -> str | None:
        if not (match := syntax.COMMENT.match(body)):
            return None
        kind, id_text, signal, *_, text = match.groups("")
        if re.search(r'(?<!\\)"', text):
            self._notes.mended("quotes in a comment", self._place)
        if not kind:
            return 'CM_ "";'
        target = self._target("comment", kind, id_text, signal)
        return target and f"CM_ {target} {quoted(text)};"

    def _value_table(self, body: str) -> str | None:
        if not (match := syntax.VALUE_TABLE.match(body)):
            return "" if re.match(r"\s*[A-Za-z_]", body) else None  # an environment variable's
        if syntax.CHOICE.sub("", match[3]).strip("; \t\n"):
            self._notes.mended("malformed value table", self._place)
        choices = (
            f"{integer(raw)} {quoted(name)}" for raw, name in syntax.CHOICE.findall(match[3])
        )
        signal = self._reference("value table", match[1], match[2])
        return signal and f"VAL_ {signal} {' '.join(choices)};"

    def _float_type(self, body: str) -> str | None:
        if not (match := syntax.FLOAT_TYPE.match(body)):
            return None
        signal = self._reference("float type", match[1], match[2])
        return signal and f"SIG_VALTYPE_ {signal} : {match[3]};"

    def _multiplex_values(self, body: str) -> str | None:
        if not (match := syntax.MULTIPLEX_VALUES.match(body)) or not syntax.RANGE.search(match[4]):
            return None
        ranges = (f"{low}-{high or low}" for low, high in syntax.RANGE.findall(match[4]))
        signals = self._reference("multiplexer values", match[1], match[2], match[3])
        return signals and f"SG_MUL_VAL_ {signals} {', '.join(ranges)};"

    def _senders(self, body: str) -> str | None:
        if not (match := syntax.SENDERS.match(body)):
            return None
        nodes = ",".join(map(word, match[2].replace(",", " ").split()))
        message = self._reference("list of senders", match[1])
        return nodes and message and f"BO_TX_BU_ {message} : {nodes};"

    def _definition(self, body: str) -> str | None:
        if not (match := syntax.DEFINITION.match(body)):
            return None
        kind, name, type_name, rest = match.groups("")
        choices = re.findall(syntax.STRING, rest) if type_name == "ENUM" else []
        return self._define(name, _Definition(kind, type_name, choices))

    def _define(self, name: str, definition: _Definition) -> str:
        self._definitions[name] = definition
        values = ",".join(map(quoted, definition.choices))
        return f"BA_DEF_ {definition.kind} {quoted(name)} {definition.type_name} {values};"

    def _default(self, body: str) -> str | None:
        if not (match := syntax.DEFAULT.match(body)):
            return None
        name, value = match[1], match[2] or match[3] or ""
        if name not in self._definitions:
            return ""
        if self._definitions[name].type_name in ("STRING", "ENUM"):
            return f"BA_DEF_DEF_ {quoted(name)} {quoted(value)};"
        is_number = re.fullmatch(syntax.NUMBER, value)
        return f"BA_DEF_DEF_ {quoted(name)} {decimal(value)};" if is_number else None

    def _attribute(self, body: str) -> str | None:
        if not (match := syntax.ATTRIBUTE.match(body)):
            return None
        name, kind, id_text, signal, other_kind, other, text, number = match.groups("")
        target = kind and self._target("attribute", kind, id_text, signal)
        if kind and not target:
            return ""
        target = target or (other_kind and f"{other_kind} {word(other)}")
        definition = ""
        if name not in self._definitions:
            self._notes.mended("undefined attribute", self._place)
            type_name = "INT" if number.isdigit() else "FLOAT" if number else "STRING"
            definition = self._define(name, _Definition(kind, type_name))
            definition += f"BA_DEF_DEF_ {quoted(name)} 0;" * (name == "VFrameFormat")
        value = self._value(self._definitions[name], text or number)
        return value and f"{definition}BA_ {quoted(name)} {target} {value};"

    def _value(self, definition: _Definition, value: str) -> str | None:
        if definition.type_name == "STRING":
            return quoted(value)
        if definition.type_name != "ENUM":
            return decimal(value) if re.fullmatch(syntax.NUMBER, value) else None
        if value in map(str, range(len(definition.choices))):
            return value
        return str(definition.choices.index(value)) if value in definition.choices else None
