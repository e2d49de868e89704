import itertools

import numpy as np
import pytest

from vgatewayd.assist.steering.design import NetworkDesign, SteeringGeometry
from vgatewayd.assist.steering.header import SteeringHeader
from vgatewayd.assist.steering.model import SteeringModel
from vgatewayd.assist.steering.networks import initial_weights
from vgatewayd.assist.steering.recording import ANGLE, SPEED, record, training_drives
from vgatewayd.buses.logs.drives import log_config
from vgatewayd.signals.vehicle import load_vehicle


@pytest.fixture(scope="session")
def moments():
    return list(itertools.islice(training_drives(0), 150))


@pytest.fixture(scope="session")
def recording(tmp_path_factory, moments):
    folder = tmp_path_factory.mktemp("recording")
    record(folder, moments)
    return folder


@pytest.fixture(scope="session")
def recorded_vehicle(recording):
    return load_vehicle(log_config([recording / "drive.dbc"], None))


@pytest.fixture(scope="session")
def untrained_model(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "untrained.model"
    header = SteeringHeader(
        design=NetworkDesign(), car=SteeringGeometry(), angle=ANGLE, speed=SPEED, unit=0.1
    )
    SteeringModel(header, initial_weights(NetworkDesign(), np.random.default_rng(0))).save(path)
    return path
