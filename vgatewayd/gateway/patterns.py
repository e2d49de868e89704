"""Sets of messages, as the bits that they all share."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass


@dataclass(frozen=True, order=True)
class Pattern:
    mask: int = 0
    value: int = 0

    def __or__(self, other: "Pattern") -> "Pattern":
        """Both together. Where both fix a bit, the other's holds."""
        return Pattern(self.mask | other.mask, self.value & ~other.mask | other.value)

    def __lshift__(self, bits: int) -> "Pattern":
        return Pattern(self.mask << bits, self.value << bits)

    def within(self, mask: int) -> "Pattern":
        return Pattern(self.mask & mask, self.value & mask)


ANY = Pattern()


def fixed(value: int | None, mask: int, at: int = 0) -> Pattern:
    """The messages with this value in a field. None leaves the field free."""
    return ANY if value is None else Pattern(mask, value & mask) << at


Numbered = Iterable[tuple[int, Pattern]]


def overlaps(these: Numbered, those: Numbered) -> Iterator[tuple[int, int]]:
    """The pairs of patterns that share a message.

    An index for each pair of masks keeps this fast.
    """
    other_groups = _by_mask(those)
    for mask, group in _by_mask(these).items():
        for other_mask, others in other_groups.items():
            shared, index = mask & other_mask, defaultdict(list)
            for number, value in others:
                index[value & shared].append(number)
            for number, value in group:
                yield from ((number, other) for other in index.get(value & shared, ()))


def _by_mask(patterns: Numbered) -> dict[int, list[tuple[int, int]]]:
    groups = defaultdict(list)
    for number, pattern in patterns:
        groups[pattern.mask].append((number, pattern.value))
    return groups
