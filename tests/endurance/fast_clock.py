"""Runs the command line with a simulated clock and simulated frames, and all else real.

Each period is one drive and a stop. After each, a line on standard output gives what the process
holds.
"""

import json
import os
import sys
import time
from itertools import count
from pathlib import Path

import paho.mqtt.client  # noqa: F401  (Imported first, it keeps the real clock, like the broker.)

TICK_S = 2.0
SCENARIO_CYCLE = ("healthy", "sensor-and-part", "healthy", "dead-ecu", "bus-fault", "healthy")
PARKED = 1 / 6


class Road:
    def __init__(self, period_s):
        from vgatewayd.core.frames import join
        from vgatewayd.simulation.drive import simulate_drive
        from vgatewayd.simulation.faults import SCENARIOS

        self.now, self.period_s = time.monotonic(), period_s
        self.drives = [
            join(list(simulate_drive(seed, period_s * (1 - PARKED), SCENARIOS[name]).batches()))
            for seed, name in enumerate(SCENARIO_CYCLE)
        ]
        self.batches = self._batches()

    def _batches(self):
        for period in count():
            frames, start = self.drives[period % len(self.drives)], self.now
            times, done = frames["time"].copy(), 0
            for tick in range(round(self.period_s / TICK_S)):
                due = times.searchsorted(tick * TICK_S)
                batch, done = frames[done:due].copy(), due
                batch["time"] += start
                yield batch
                self.now += TICK_S
            resident_pages = int(Path("/proc/self/statm").read_text().split()[1])
            held = {
                "memory_mb": round(resident_pages * os.sysconf("SC_PAGE_SIZE") / 1e6, 1),
                "files": len(list(Path("/proc/self/fd").iterdir())),
            }
            print(json.dumps(held), flush=True)


def main():
    unix_offset = time.time() - time.monotonic()
    road = Road(float(sys.argv.pop(1)))
    time.monotonic, time.time = lambda: road.now, lambda: road.now + unix_offset

    from vgatewayd import cli
    from vgatewayd.runtime import io_loop

    def turn_later(board):
        board.receive(next(road.batches), road.now)
        turn(board)
        board._wake_by(0.0)

    turn, io_loop.IoLoop._turn = io_loop.IoLoop._turn, turn_later
    cli.main()


if __name__ == "__main__":
    main()
