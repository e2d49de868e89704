"""Asks an OBD-II port for readings and trouble codes, with the read-only services 01, 03 and 07.

What to ask reads as one script, `_visit`: it yields each request, and is sent the answers. Requests
go to the functional ID, which every vehicle's gateway passes on, and one at a time.
"""

from collections import Counter
from collections.abc import Generator
from dataclasses import dataclass, field
from math import inf

from vgatewayd.config.obd import Obd
from vgatewayd.core.frames import Frames, frame
from vgatewayd.onboard.wake_policy import WakePolicy
from vgatewayd.protocols import obd
from vgatewayd.protocols.obd_transport import FIRST_FRAME, MAX_PAUSE_S, IsoTpReader

TIMEOUT_S = 0.2  # An ECU has 50 ms; the rest is for gateways on the way.
# A waking gateway or a slow adapter needs this long. A request that went unanswered gets only
# `TIMEOUT_S`.
FIRST_ANSWER_S = 1.0
LONGEST_WAIT_S = 30.0  # however often an ECU says "response pending"
MISSES_TO_STOP = 6
SPEED_LASTS_S = 10.0

FAST_S, MEDIUM_S, SLOW_S, CODES_S = 0.5, 2.0, 10.0, 30.0
_PIDS = {
    FAST_S: "04 0B 0C 0D 10 11 49 4A 62 66",
    MEDIUM_S: "05 06 08 0A 0E 0F 14 15 18 19 22 23 24 2C 2D 34 42 43 44 45 47 4C 59 5A 5E 61"
    " 67 68 6D 70",
    SLOW_S: "07 09 1F 2F 33 3C 3D 46 5B 5C",
}
PERIODS_S = {pid: period for period, pids in _PIDS.items() for pid in bytes.fromhex(pids)}

_SPEEDS = (obd.ENGINE_SPEED, obd.VEHICLE_SPEED)
# Stored codes come first, so that a pending one that matures is never missing from both lists.
_CODE_REQUESTS = (
    bytes([obd.STORED_CODES]),
    bytes([obd.PENDING_CODES]),
    bytes([obd.CURRENT_DATA, obd.MONITOR_STATUS]),
)
# These are asked before any reading, and not again once they are answered.
_FULL_SCALE_REQUESTS = {bytes([obd.CURRENT_DATA, pid]) for pid in obd.FULL_SCALE_PIDS}
_FUNCTIONAL_IDS = {11: obd.FUNCTIONAL_ID, 29: obd.FUNCTIONAL_EXTENDED_ID}


@dataclass
class _Request:
    can_id: int
    message: bytes
    # If it is empty, any ECU may answer until the deadline.
    awaited: set[int] = field(default_factory=set)
    not_before: float = -inf
    patience_s: float = FIRST_ANSWER_S
    sent: float | None = None
    deadline: float = inf
    busy: set[int] = field(default_factory=set)  # ECUs that have begun or promised an answer
    answers: dict[int, bytes] = field(default_factory=dict)  # by ID, after the echoed request

    @property
    def answer_prefix(self) -> bytes:
        return bytes([self.message[0] + obd.POSITIVE]) + self.message[1:]


_Script = Generator[_Request, None, None]


class Poller:
    def __init__(self, config: Obd, bus: int, now: float) -> None:
        self.bus = bus
        self.polling = False
        self.wake_policy = WakePolicy(config, now)
        self._config = config
        self._ids = [i for bits, i in _FUNCTIONAL_IDS.items() if config.id_bits in (None, bits)]
        self._isotp = IsoTpReader(Counter())  # The listener counts broken transfers.
        self._supporters: dict[int, set[int]] = {}  # PID: answer IDs
        self._unresponsive: set[int] = set()
        self._turning_at = dict.fromkeys(_SPEEDS, -inf)
        self._unanswered: set[bytes] = set()
        self._misses = 0
        self._script: _Script = self._visit()
        self._request: _Request | None = None
        self._now = self._free_at = now

    @property
    def in_flight(self) -> bool:
        return self._request is not None and self._request.sent is not None

    @property
    def next_wake(self) -> float:
        if (request := self._request) is None:
            return self.wake_policy.next_wake
        return request.deadline if self.in_flight else max(request.not_before, self._free_at)

    def receive(self, answers: Frames, now: float) -> list[Frames]:
        """Take this bus's OBD-II answers, and return the flow control that they call for."""
        self._now = now
        request = self._request
        if request is None or request.sent is None:
            return []
        flow_control = []
        for row in answers:
            ecu, data = int(row["id"]), row["data"].tobytes()
            if obd.functional_id(ecu) != request.can_id:
                continue
            message = self._isotp.add(row) or b""
            wait_s = 0.0
            if data[0] >> 4 == FIRST_FRAME and data[2:].startswith(request.answer_prefix):
                flow_control.append(self._frame(obd.physical_id(ecu), obd.FLOW_CONTROL))
                wait_s = MAX_PAUSE_S
            elif obd.is_pending(message, request.message[0]):
                wait_s = obd.PENDING_ALLOWANCE_S
            elif message.startswith(request.answer_prefix):
                request.answers[ecu] = message.removeprefix(request.answer_prefix)
            elif message.startswith(bytes([obd.NEGATIVE, request.message[0]])):
                request.answers[ecu] = b""
            if wait_s:
                request.busy.add(ecu)
                latest = request.sent + LONGEST_WAIT_S
                request.deadline = min(max(request.deadline, now + wait_s), latest)
        if request.answers and request.busy <= request.answers.keys():
            request.deadline = min(request.deadline, now + TIMEOUT_S)
            if request.awaited and request.awaited <= request.answers.keys():
                request.deadline = now
        if now >= request.deadline:
            self._advance()
        return flow_control

    def due(self, now: float) -> list[Frames]:
        self._now = now
        if self._request is None and self.wake_policy.allows(now):
            self._script = self._visit()
            self._advance()
        request = self._request
        if request is None or self.in_flight or now < self.next_wake:
            return []
        request.sent, request.deadline = now, now + request.patience_s
        self._free_at = now + 1 / self._config.requests_per_s
        return [self._frame(request.can_id, obd.single_frame(request.message))]

    def _advance(self) -> None:
        self._request = next(self._script, None)

    def _frame(self, can_id: int, data: bytes) -> Frames:
        return frame(can_id, data, time=self._now, bus=self.bus)

    def _visit(self) -> _Script:
        """Find out whether the vehicle is in use, and poll for as long as it is."""
        self._misses = 0
        if not self._supporters:
            yield from self._discover()
            if self._supporters:
                for message in _CODE_REQUESTS:
                    yield from self._ask(message)
        for pid in _SPEEDS:
            if pid in self._supporters and not self._in_use():
                yield from self._ask(bytes([obd.CURRENT_DATA, pid]))
        if self._in_use():
            self.polling = True
            yield from self._poll()
            self.polling = False
            self._turning_at = dict.fromkeys(_SPEEDS, -inf)
            self.wake_policy.note_stop(self._now)
        answered = not self._misses and not self._supporters.keys().isdisjoint(_SPEEDS)
        self.wake_policy.note_asked(self._now, answered)
        if self._misses:
            self._supporters, self._unanswered = {}, set()

    def _discover(self) -> _Script:
        for can_id in self._ids:
            for base in range(0, 0x100, obd.PIDS_IN_A_MAP):
                if base and base not in self._supporters:
                    break
                request = _Request(can_id, bytes([obd.CURRENT_DATA, base]))
                yield request
                for ecu, bitmap in request.answers.items():
                    for pid in obd.supported_pids(base, bitmap[:4]):
                        self._supporters.setdefault(pid, set()).add(ecu)
            if self._supporters:
                self._ids = [can_id]
                return

    def _poll(self) -> _Script:
        wanted = PERIODS_S if self._config.pids is None else (*self._config.pids, *_SPEEDS)
        periods = {
            bytes([obd.CURRENT_DATA, pid]): _period_s(pid)
            for pid in (*obd.FULL_SCALE_PIDS, *sorted(wanted, key=_period_s))
            if pid in self._supporters
        } | dict.fromkeys(_CODE_REQUESTS, CODES_S)
        due = dict.fromkeys(periods, self._now)
        while self._in_use() and self._misses < MISSES_TO_STOP:
            message = min(due, key=due.__getitem__)
            yield from self._ask(message, due[message])
            # With more to ask than time allows, every period grows by the same delay.
            due[message] = max(due[message], self._now - TIMEOUT_S) + periods[message]
            if message in _FULL_SCALE_REQUESTS and message not in self._unanswered:
                del due[message]

    def _ask(self, message: bytes, not_before: float = -inf) -> _Script:
        pid = message[1] if len(message) > 1 else -1
        supporters = self._supporters.get(pid, set())
        awaited = supporters - self._unresponsive or supporters
        patience_s = TIMEOUT_S if message in self._unanswered else FIRST_ANSWER_S
        request = _Request(self._ids[0], message, awaited, not_before, patience_s)
        yield request
        (self._unanswered.discard if request.answers else self._unanswered.add)(message)
        self._unresponsive = (self._unresponsive | supporters) - request.answers.keys()
        self._misses = 0 if request.answers else self._misses + 1
        if pid in _SPEEDS and request.answers:
            self._turning_at[pid] = self._now if any(b"".join(request.answers.values())) else -inf

    def _in_use(self) -> bool:
        """The engine turns, or the vehicle moves without it."""
        return self._now - max(self._turning_at.values()) < SPEED_LASTS_S


def _period_s(pid: int) -> float:
    return PERIODS_S.get(pid, MEDIUM_S)
