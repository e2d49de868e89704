"""Grows one Gini tree on binned inputs, so that a split is found without sorting."""

from typing import NamedTuple

import numpy as np

from vgatewayd.core.frames import Array
from vgatewayd.core.kernel import kernel

BINS = 64
_MOST_SORTED = 4000  # rows, from which the bins' edges are taken


class Binned(NamedTuple):
    bins: Array  # [row, column], how many of the column's edges are below the input
    edges: Array  # [column, BINS], rising, and padded with the greatest float


def binned(inputs: Array) -> Binned:
    """Each edge lies halfway between two values that occur, with about equal shares between."""
    edges = np.full((inputs.shape[1], BINS), np.finfo(np.float32).max)
    for own, column in zip(edges, inputs[:: len(inputs) // _MOST_SORTED + 1].T, strict=True):
        values, counts = np.unique(column, return_counts=True)
        below = np.arange(len(values) - 1)
        if len(values) > BINS:
            shares = np.arange(1, BINS) * len(column) / BINS
            below = np.unique(np.searchsorted(counts.cumsum(), shares).clip(max=below[-1]))
        own[: len(below)] = values[below] / 2 + values[below + 1] / 2
    return Binned(_bins(inputs, edges), edges)


@kernel
def _bins(inputs: Array, edges: Array) -> Array:
    """A binary search that takes all the columns in step, so that it has no branches."""
    bins = np.zeros(inputs.shape, np.uint8)
    for row in range(len(inputs)):
        half = BINS // 2
        while half:
            for column in range(inputs.shape[1]):
                edge = edges[column, np.uint8(bins[row, column] + half - 1)]
                bins[row, column] += half * (inputs[row, column] > edge)
            half //= 2
    return bins


@kernel
def grow(
    bins: Array, faulty: Array, counts: Array, candidates: Array, least_leaf: int
) -> tuple[Array, Array, Array]:
    """A complete tree, laid out as in `Forest`: each split's column and bin, and the leaves.

    A row weighs `counts[row]`, and a split chooses among the columns `candidates[split]`.
    A node that cannot be split sends all its rows to its first child.
    """
    splits = len(candidates)
    columns, cuts = np.zeros(splits, np.int32), np.full(splits, BINS - 1, np.uint8)
    shares = np.zeros(2 * splits + 1, np.float32)
    rows = [np.flatnonzero(counts)]
    for node in range(len(shares)):
        own = rows[node]
        total, faults = counts[own].sum(), (counts[own] * faulty[own]).sum()
        shares[node] = faults / total if total else shares[(node - 1) // 2]
        if node < splits:
            if 0 < faults < total:
                tally = _tally(bins, faulty, counts, own, candidates[node])
                place, cuts[node] = _best_split(tally, len(own), total, faults, least_leaf)
                columns[node] = candidates[node, place]
            is_greater = bins[:, columns[node]][own] > cuts[node]
            rows.append(own[~is_greater])
            rows.append(own[is_greater])
    return columns, cuts, shares[splits:]


@kernel
def _tally(bins: Array, faulty: Array, counts: Array, rows: Array, columns: Array) -> Array:
    """[column, bin, rows | their weight | the faulty ones' weight]."""
    tally = np.zeros((len(columns), BINS, 3), np.int32)
    for row in rows:
        weight, faults = counts[row], counts[row] * faulty[row]
        for place in range(len(columns)):
            at = bins[row, columns[place]]
            tally[place, at, 0] += 1
            tally[place, at, 1] += weight
            tally[place, at, 2] += faults
    return tally


@kernel
def _best_split(
    tally: Array, rows: int, total: int, faults: int, least_leaf: int
) -> tuple[int, int]:
    """The column and bin that leave the least Gini impurity, in the middle of any empty bins."""
    best, least = (0, BINS - 1), faults * (total - faults) / total
    for place in range(len(tally)):
        passed = weight = faulty = last = 0
        for at in range(BINS):
            if not tally[place, at, 0]:
                continue
            if least_leaf <= passed <= rows - least_leaf:
                rest, other_faults = total - weight, faults - faulty
                impurity = faulty * (weight - faulty) / weight
                impurity += other_faults * (rest - other_faults) / rest
                if impurity < least:
                    best, least = (place, (last + at - 1) // 2), impurity
            passed += tally[place, at, 0]
            weight += tally[place, at, 1]
            faulty += tally[place, at, 2]
            last = at
    return best


@kernel
def leaves_of(bins: Array, columns: Array, cuts: Array) -> Array:
    """The leaf that each row ends in."""
    nodes = np.zeros(len(bins), np.uint32)
    for first in range(0, len(bins), 64):  # These few rows stay in the cache through all levels.
        while nodes[first] < len(columns):
            for row in range(first, min(first + 64, len(bins))):
                node = nodes[row]
                nodes[row] = 2 * node + 1 + (bins[row, columns[node]] > cuts[node])
    return nodes.astype(np.int64) - len(columns)
