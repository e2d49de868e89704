"""Compiles on two cores, which halves the wait at the first start.

The daemon would compile the same by itself. Another process fills the cache with the classifiers
while this one does the rest.
"""

import subprocess
import sys
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from vgatewayd.config.root import Config, load_config
from vgatewayd.core.frames import frame
from vgatewayd.diagnosis.model.monitor import ModelMonitor
from vgatewayd.pipeline.models import load_model_for
from vgatewayd.pipeline.pipeline import Counts, Pipeline
from vgatewayd.signals.vehicle import load_vehicle
from vgatewayd.signals.windows import CELL, WINDOW_S, Windows

REHEARSED_WINDOWS = 8


@contextmanager
def compiling_model(config_path: Path) -> Iterator[None]:
    command = sys.executable, "-m", __name__, config_path
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as helper:
        try:
            yield
            helper.wait()
        finally:
            helper.kill()


def compile_the_rest(config: Config) -> None:
    pipeline = Pipeline(load_vehicle(config), None, Counts(), uuid.uuid4())
    if config.route:
        pipeline.enable_routes()
    pipeline.enqueue(frame(0, b""), 0.0)
    pipeline.advance(1.0)


def _compile_model(config: Config) -> None:
    if model := load_model_for(config):
        catalog = load_vehicle(config).catalog()
        model_monitor, ends = ModelMonitor(model, catalog), WINDOW_S * np.arange(REHEARSED_WINDOWS)
        model_monitor.assess(Windows(ends, np.zeros((len(ends), len(catalog.signals)), CELL)))


if __name__ == "__main__":
    _compile_model(load_config(Path(sys.argv[1])))
