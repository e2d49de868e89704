"""When a stopped engine may be asked whether it runs again.

Any request can wake a parked car, or hold it awake. So the gateway asks only just after its own
start or the engine's stop, or while the vehicle is sending of its own accord. The pauses grow with
the wait, so that they soon outlast whatever time a request holds the vehicle awake for.
"""

from math import inf

from vgatewayd.config.obd import Obd

# Listening first shows whether another tester is active, and whether traffic lasts.
LISTEN_FIRST_S = 1.5
UNANSWERED_S = 20.0  # how long to go on asking an ECU that does not answer
SHORTEST_PAUSE_S, LONGEST_PAUSE_S = 2.0, 1800.0
AWAKE_S, ASLEEP_S = 1.0, 10.0  # since the vehicle's last frame


class WakePolicy:
    def __init__(self, config: Obd, now: float) -> None:
        self._config = config
        self._traffic_at = -inf
        self._began = self._stopped_at = self._asked_at = now
        self._pause_ends = now + LISTEN_FIRST_S
        self._answered = False

    @property
    def next_wake(self) -> float:
        """When to ask even on a silent bus."""
        patience_s = self._config.linger_s if self._answered else UNANSWERED_S
        if self._pause_ends <= self._stopped_at + patience_s:
            return self._pause_ends
        return self._asked_at + (self._config.retry_interval_s or inf)

    def allows(self, now: float) -> bool:
        awake = now - self._traffic_at < AWAKE_S
        return now >= self.next_wake or (awake and now >= self._pause_ends)

    def note_traffic(self, now: float) -> None:
        if now - self._traffic_at > ASLEEP_S:
            self._began, self._pause_ends = now, now + LISTEN_FIRST_S
        self._traffic_at = now

    def note_stop(self, now: float) -> None:
        self._began = self._stopped_at = now

    def note_asked(self, now: float, answered: bool) -> None:
        self._asked_at, self._answered = now, answered
        pause_s = (now - self._began) / 2
        self._pause_ends = now + min(max(pause_s, SHORTEST_PAUSE_S), LONGEST_PAUSE_S)
