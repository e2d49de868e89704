"""`kill -9` at random moments of a writer that does nothing but migrate, open and commit."""

import os
import random
import shutil
import signal
import time
import traceback
from pathlib import Path

from tests.endurance.light_writer import Witness, inspect, write
from vgatewayd.storage.folder import StateFiles

RELEASED = Path(__file__).parents[1] / "storage/format-1"
KILLS_A_FOLDER = 10


def run_and_kill(files, chance):
    """The lines that the writer told."""
    (reading, writing), seed = os.pipe(), chance.random()
    if not (child := os.fork()):
        try:
            write(files, random.Random(seed), lambda line: os.write(writing, f"{line}\n".encode()))
        finally:
            traceback.print_exc()
            os._exit(1)
    os.close(writing)
    with os.fdopen(reading) as told:
        lines = [told.readline() for _ in range(chance.choice([0, chance.randrange(15)]))]
        time.sleep(chance.uniform(0, 0.05))
        os.kill(child, signal.SIGKILL)
        assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == -signal.SIGKILL
        return lines + told.readlines()


def trial(folder, kills=1000, seed=1):
    chance, witnesses, in_commit = random.Random(seed), [], 0
    for kill in range(kills):
        if kill % KILLS_A_FOLDER == 0:
            files = StateFiles.of(shutil.copytree(RELEASED, folder / str(kill)), "van")
            witnesses.append(Witness(old := inspect(files)["faults"]))
        witnesses[-1].hear(run_and_kill(files, chance))
        in_commit += any(files.folder.glob("*-journal")) or any(files.folder.glob("*.new"))
        witnesses[-1].check(inspect(files))
    return {
        "kills": kills,
        "kills_within_a_commit": in_commit,
        "faults_confirmed": sum(len(witness.faults - set(old)) for witness in witnesses),
        "most_seconds_of_a_drive_lost": max(witness.most_lost_s for witness in witnesses),
    }
