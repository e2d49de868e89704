"""The databases that `init` is offered, ranked for a bus."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import structlog
from cantools.database.can import Message
from rich.console import Console
from rich.progress import track

from vgatewayd.core.errors import InputError
from vgatewayd.setup.coverage import Coverage, coverage_by
from vgatewayd.setup.traffic import Traffic
from vgatewayd.signals.dbc import SUFFIXES, read_database

MAX_DATABASES = 1000


@dataclass(frozen=True)
class Candidate:
    path: Path
    messages: list[Message]
    is_named: bool  # by the user, and not just found in a folder


Ranking = list[tuple[Candidate, Coverage]]


def load_candidates(paths: Sequence[Path]) -> list[Candidate]:
    """A bad file in a folder is passed over with a warning, and a named one is an error."""
    named = [path for path in paths if not path.is_dir()]
    found = [file for path in paths if path.is_dir() for file in _databases_in(path)]
    console = Console(stderr=True)
    files = list(dict.fromkeys(named + found))
    candidates = []
    quiet = not (found and console.is_terminal)
    for path in track(files, "Reading databases", console=console, transient=True, disable=quiet):
        try:
            candidates.append(Candidate(path, read_database(path)[0], path in named))
        except InputError as error:
            if path in named:
                raise
            structlog.get_logger().warning(f"Passed over {error}")
    return candidates


def _databases_in(folder: Path) -> Iterator[Path]:
    files = sorted(p for p in folder.rglob("*") if p.suffix.lower() in SUFFIXES and p.is_file())
    if not files:
        raise InputError(f"{folder}: holds no file that ends in {', '.join(SUFFIXES)}")
    if len(files) > MAX_DATABASES:
        raise InputError(f"{folder}: is over the limit of {MAX_DATABASES} databases; name a part")
    return iter(files)


def rank(candidates: Sequence[Candidate], traffic: Traffic) -> Ranking:
    ranking = [(candidate, coverage_by(traffic, candidate.messages)) for candidate in candidates]
    return sorted(ranking, key=lambda pair: (pair[1].score, pair[1].used), reverse=True)


def choose(ranking: Ranking, others: Sequence[Traffic] = ()) -> list[Candidate]:
    """A named file goes to the bus that it fits best, and to any other that it fits well.

    A bus that gets none of those takes the best of a folder's, if that fits well.
    """

    def belongs(candidate: Candidate, fit: Coverage) -> bool:
        elsewhere = (coverage_by(traffic, candidate.messages).score for traffic in others)
        return fit.is_convincing or all(fit.score >= score for score in elsewhere)

    named = [one for one, fit in ranking if one.is_named and belongs(one, fit)]
    return named or [one for one, fit in ranking if fit.is_convincing][:1]
