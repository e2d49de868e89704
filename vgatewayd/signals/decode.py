"""Frames to samples, as cantools would decode them.

A short frame gives its whole signals only, and an unknown multiplexer value keeps the common ones.
Error and remote frames, and the gateway's own, give none. Beyond cantools, an OBD-II reading is
left out where its answer marks it as unsupported, and has the full scale that its ECU last gave.
"""

from collections import Counter

import numpy as np

from vgatewayd.core.frames import ERROR, EXTENDED, OWN, REMOTE, Array, Frames
from vgatewayd.core.kernel import as_int, helper_kernel, lean_kernel
from vgatewayd.signals.bits import read_bits, sign_extended
from vgatewayd.signals.catalog import Catalog
from vgatewayd.signals.directory import group_key, group_of, id_key, source_key
from vgatewayd.signals.pids import PID_BYTE
from vgatewayd.signals.tables import (
    FLOAT,
    NOT_AVAILABLE,
    NOT_BUILT,
    OVER_LIMIT,
    PARKED,
    SAMPLE,
    SIGNED,
    STRAY,
    UNKNOWN,
    VALID,
)

CURRENT_DATA_ANSWER = 0x41
_NO_KEY = -1


class Decoder:
    def __init__(self, catalog: Catalog, drops: Counter[str] | None = None) -> None:
        self.catalog = catalog
        self.drops = Counter() if drops is None else drops
        self._samples = np.zeros(4096, SAMPLE)
        self.gains = np.ones(0)  # for each signal, its ECU's full scale over the usual one

    def decode(self, frames: Frames) -> Array:
        """The samples, in the order of their frames. The next call overwrites them."""
        catalog, done, count = self.catalog, 0, 0
        while True:
            if added := len(catalog.rows) - len(self.gains):
                self.gains = np.append(self.gains, np.ones(added))
            tables = catalog.lookup, catalog.layouts, catalog.rows, catalog.spans, self.gains
            done, count, key, ignored = _decode(frames, done, *tables, self._samples, count)
            if ignored:
                self.drops["too_many_sources"] += ignored
            if done == len(frames):
                return self._samples[:count]
            if key == _NO_KEY:
                self._samples = np.resize(self._samples, 2 * len(self._samples))
            else:
                catalog.build(key, int(frames["id"][done]))


@lean_kernel
def _decode(
    frames: Frames,
    first: int,
    lookup: Array,
    layouts: Array,
    rows: Array,
    spans: Array,
    gains: Array,
    samples: Array,
    count: int,
) -> tuple[int, int, int, int]:
    """Decode until the frames end, the samples are full, or a message's tables are missing."""
    ignored = 0
    for index in range(first, len(frames)):
        frame = frames[index]
        if frame["flags"] & (ERROR | REMOTE | OWN):
            continue
        key, found = _look_up(frame, lookup)
        if found == NOT_BUILT:
            return index, count, key, ignored
        ignored += found == OVER_LIMIT
        if found < 0:
            continue
        layout, data, length = layouts[found], frame["data"], as_int(frame["length"])
        if count + layout["end_row"] - layout["first_row"] > len(samples):
            return index, count, _NO_KEY, ignored
        is_answer = layout["is_obd"] and data[0] <= 7 and data[1] == CURRENT_DATA_ANSWER
        if layout["single_frames_only"]:
            length = min(length, data[0] + 1) if is_answer else 0
        if is_answer:
            _note_full_scales(data, min(length, data[0] + 1), layout, rows, gains)

        for signal in range(layout["first_row"], layout["end_row"]):
            row = rows[signal]
            row["present"] = row["bytes_needed"] <= length
            if row["support_mask"] and not data[row["support_byte"]] & row["support_mask"]:
                row["present"] = False
            if row["present"] and row["multiplexer"] >= 0:
                parent, selected = rows[row["multiplexer"]], False
                for choice in range(row["first_choice"], row["first_mark"]):
                    selected |= spans[choice]["low"] <= parent["selector"] <= spans[choice]["high"]
                row["present"] = parent["present"] and selected
            if not row["present"]:
                continue

            bits = read_bits(data, row["start"], row["length"], row["big_endian"])
            number = _number(bits, row["kind"], row["length"])
            if row["full_scale_pid"]:
                number = row["zero"] + (number - row["zero"]) * gains[signal]
            value = number * row["scale"] + row["offset"]
            status = VALID if np.isfinite(value) else NOT_AVAILABLE
            for mark in range(row["first_mark"], row["end_mark"]):
                if spans[mark]["low"] <= as_int(bits) <= spans[mark]["high"]:
                    status = spans[mark]["status"]
                    break
            if status == PARKED:
                value, status = 0.0, VALID
            row["selector"] = as_int(value)
            sample = samples[count]
            sample["value"], sample["raw"] = value, bits
            sample["frame"], sample["signal"] = index, signal
            sample["status"] = STRAY if row["is_pid"] and not is_answer else status
            count += 1
    return len(frames), count, _NO_KEY, ignored


@helper_kernel
def _note_full_scales(data: Array, length: int, layout: np.void, rows: Array, gains: Array) -> None:
    for signal in range(layout["first_row"], layout["end_row"]):
        row = rows[signal]
        if row["full_scale_pid"] == data[PID_BYTE] and 0 < row["full_scale_byte"] < length:
            count = data[row["full_scale_byte"]]
            is_as_in_dbc = count == 0 or count == row["own_count"]
            gains[signal] = 1.0 if is_as_in_dbc else count / row["usual_count"]


@helper_kernel
def _look_up(frame: np.void, lookup: Array) -> tuple[int, int]:
    bus, can_id = as_int(frame["bus"]), as_int(frame["id"])
    extended = frame["flags"] & EXTENDED != 0
    group = group_of(can_id)
    keys = (
        id_key(bus, can_id, extended),
        source_key(bus, group, can_id & 0xFF),
        group_key(bus, group),
    )
    for attempt in range(3 if extended else 1):
        low, high = 0, len(lookup)
        while low < high:
            middle = (low + high) >> 1
            if lookup[middle]["key"] < keys[attempt]:
                low = middle + 1
            else:
                high = middle
        if low < len(lookup) and lookup[low]["key"] == keys[attempt]:
            return keys[attempt], lookup[low]["layout"]
    return _NO_KEY, UNKNOWN


@helper_kernel
def _number(bits: np.uint64, kind: int, length: int) -> np.float64:
    if kind == SIGNED:
        return np.float64(sign_extended(bits, length))
    if kind != FLOAT:
        return np.float64(bits)
    if length == 32:
        return np.float64(np.uint32(bits).view(np.float32))
    return np.uint64(bits).view(np.float64)
