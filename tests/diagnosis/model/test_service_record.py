import json

import numpy as np
import pytest

from vgatewayd.diagnosis.model.service_record import ServiceRecord
from vgatewayd.diagnosis.monitor import DriveCycle
from vgatewayd.diagnosis.store import OWNER, OwnerAction, Store

NAMES, PARTS = ["A.One", "B.Two"], ["a", "b"]


def begin(store, number, model="first"):
    record = ServiceRecord(store, NAMES, PARTS, model)
    record.follow(DriveCycle(number, 0, 0, 600))
    return record


def drive(store, number, peak=-np.inf, was_faulty=False, unfamiliar=None):
    record = begin(store, number)
    record.peaks[0], record.was_faulty[0] = peak, was_faulty
    if unfamiliar is not None:
        record.note_unfamiliar(0, unfamiliar)
    record.save()


def test_weak_evidence_is_pending_for_two_drives():
    store, pending = Store(), []
    drive(store, 1, peak=0.4)
    for number in 2, 3, 4:
        pending.append(begin(store, number).is_pending.tolist())
        drive(store, number)
    assert pending == [[True, False], [True, False], [False, False]]


def test_a_restart_within_a_drive_does_not_confirm_its_own_evidence():
    drive(store := Store(), 1, peak=0.4)
    assert not begin(store, 1).is_pending.any()


@pytest.mark.parametrize(("was_faulty", "rise", "top"), [(False, 0.5, 120), (True, 0, np.nan)])
def test_only_drives_that_passed_are_learned_from(was_faulty, rise, top):
    store = Store()
    for number, peak in enumerate([0.2, 0.9, 0.5], 1):
        drive(store, number, peak, was_faulty, unfamiliar=90 + 10 * number)
    record = begin(store, 4)
    np.testing.assert_allclose([*record.rise, record.range[1, 0]], [rise, 0, top])
    assert not begin(store, 4, model="second").rise.any()


@pytest.mark.parametrize(("mode", "dismissed", "rise"), [("deviation", -15, 0), ("stuck", 0, 2)])
def test_a_dismissal_widens_only_what_was_dismissed(mode, dismissed, rise):
    evidence = {"judge": "model", "value": 70, "expected": [78, 82], "failure_mode": mode}
    action = OwnerAction("dismiss", 1, fault={"suspects": ["A.One"], "evidence": evidence})
    store = Store()
    store.load({f"{OWNER}1": json.dumps(action._asdict()).encode()})
    record = begin(store, 2)
    assert (record.dismissed.tolist(), record.rise.tolist()) == (
        [[dismissed, 0], [0, 0]],
        [rise, 0],
    )
