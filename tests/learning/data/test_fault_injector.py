from types import SimpleNamespace

import numpy as np

from vgatewayd.diagnosis.model.readings import VALUE
from vgatewayd.learning.data.fault_injector import Fault, FaultInjector


def test_a_fault_is_laid_over_a_signal_that_has_a_single_sample():
    profile = SimpleNamespace(mean=np.zeros(1), std=np.ones(1), quantum=np.ones(1))
    readings = np.array([[[20, 0, 0.2]], [[20, np.nan, 0.7]]], np.float32)
    injector = FaultInjector(profile, np.ones(1), np.array([[-40.0, 215.0]]))
    injector.inject(readings, Fault(0, "offset", 5), np.random.default_rng(0))
    assert readings[:, 0, VALUE].tolist() == [25, 25]
