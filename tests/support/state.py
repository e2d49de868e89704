"""A state folder, as the tests open and read it."""

import json
from collections import Counter

from vgatewayd.storage.database import Database
from vgatewayd.storage.folder import StateFiles
from vgatewayd.storage.history import History
from vgatewayd.storage.writer import StateWriter


def files_of(folder, vehicle="van"):
    return StateFiles.of(folder, vehicle)


def opened(folder, vehicle="van", drops=None, spool_mb=16):
    return StateWriter(files_of(folder, vehicle), Counter() if drops is None else drops, spool_mb)


def waiting(writer):
    spool = writer.state.spool
    return [json.loads(payload) for _, payload in spool.oldest(len(spool))]


def on_disk(folder, table="spool"):
    rows, _ = Database(files_of(folder).database).read([table])
    return [json.loads(value) for value in rows[table].values()]


def standing(writer):
    return list(writer.state.faults.values())


def history_of(folder, vehicle="van"):
    return History(files_of(folder, vehicle), ("drive", "log", "summary")).listing()
