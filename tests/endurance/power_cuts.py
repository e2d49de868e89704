"""Cuts the power of a QEMU guest that commits to an ext4 disk, and boots it again.

The guest gets no warning and loses its page cache. Its disk keeps every write that reached it,
which a cheap SD card may not.
"""

import json
import random
import subprocess
import sys
import time
from pathlib import Path

from tests.endurance.light_writer import Witness

CHECKOUT = Path(__file__).parents[2]
GUEST = 'mount -t ext4 /dev/vda /mnt && exec "$0" -m tests.endurance.light_writer /mnt/state'


def boot_and_cut(image, witness, steps, after_s):
    command = [CHECKOUT / "scripts/with-vcan", "--disk", image, "sh", "-c", GUEST, sys.executable]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, cwd=CHECKOUT) as guest:
        try:
            witness.check(json.loads(guest.stdout.readline()))
            witness.hear([guest.stdout.readline() for _ in range(steps)])
            time.sleep(after_s)
            assert guest.poll() is None
        finally:
            guest.terminate()  # This ends QEMU at once.
        witness.hear(guest.stdout.readlines())


def trial(folder, cuts=50, seed=1):
    chance, witness, image = random.Random(seed), Witness(), folder / "card.img"
    subprocess.run(
        ["/usr/sbin/mkfs.ext4", "-q", image, "64M"], check=True, stdout=subprocess.DEVNULL
    )
    for _ in range(cuts):
        boot_and_cut(image, witness, chance.randrange(10, 100), chance.uniform(0, 0.5))
    confirmed = len(witness.faults)
    boot_and_cut(image, witness, 0, 0)
    assert confirmed
    return {
        "cuts": cuts,
        "faults_confirmed": confirmed,
        "most_seconds_of_a_drive_lost": witness.most_lost_s,
    }
