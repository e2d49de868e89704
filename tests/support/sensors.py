"""The rebound check by itself, on logs or on frames that a test writes."""

import json
from collections import Counter

import cantools
import numpy as np

from tests.support.traffic import START, in_order
from vgatewayd.buses.logs.drives import log_config, read_drive
from vgatewayd.core.frames import NO_FRAMES, frame
from vgatewayd.diagnosis.rebound.collector import Collector
from vgatewayd.diagnosis.rebound.reasons import result_of
from vgatewayd.signals.vehicle import load_vehicle


class Run:
    """One run of the daemon. `verdicts` are those on sensors."""

    def __init__(self, dbcs, rules=None, remembered=None, standing=()):
        self.dbcs, self.rules = dbcs, rules
        self.vehicle = load_vehicle(log_config(dbcs, None))
        self.catalog = self.vehicle.catalog()
        self.collector = Collector(self.catalog, rules)
        self.collector.remember(remembered or {})
        self.collector.restore(standing)
        self.verdicts, self.cells = [], None

    def restarted(self, standing=()):
        remembered = json.loads(json.dumps(self.collector.remembered()))
        return Run(self.dbcs, self.rules, remembered, standing)

    def hear(self, *streams, batches=1):
        for frames in np.array_split(in_order(*streams), batches):
            self._collect(frames, frames["time"][-1])
        return self

    def play(self, log):
        for frames, _ in read_drive(log, self.vehicle.config, Counter()):
            self._collect(frames, frames["time"][-1])
        self._collect(NO_FRAMES, frames["time"][-1] + 60)
        return self

    def _collect(self, frames, until):
        for windows, changes in self.collector.collect(frames, until):
            self.verdicts += (result_of(c, self.catalog) for c in changes if not c["is_bus"])
            self.cells = windows.cells[-1]

    @property
    def alarms(self):
        return [verdict for verdict in self.verdicts if verdict.state in ("suspect", "faulty")]

    @property
    def faults(self):
        return {v.name: v.time - START for v in self.verdicts if v.state == "faulty"}

    def states(self, name):
        return [(v.state, v.time - START) for v in self.verdicts if v.name == name]


class Sender:
    """Writes the frames of a DBC, whose messages are given as text."""

    def __init__(self, path, messages):
        path.write_text(f'VERSION ""\n{messages}')
        self.dbcs, self._database = [path], cantools.database.load_file(path)

    def __call__(self, name, since_s, until_s, period_s=0.1, **values):
        """A value may be a function of the seconds since the start. One not given is 20."""
        message = self._database.get_message_by_name(name)
        values = {signal.name: 20 for signal in message.signals} | values

        def data(time):
            now = {key: value(time) if callable(value) else value for key, value in values.items()}
            return message.encode(now, strict=False)

        times = np.arange(since_s, until_s, period_s).round(6).tolist()
        return [frame(message.frame_id, data(time), time=START + time) for time in times]


def during(since_s, until_s, odd, usual):
    return lambda time: odd if since_s <= time < until_s else usual
