"""The state folder's own copy of the model, which makes a copy of the folder a whole one."""

import filecmp
import os
from contextlib import suppress
from pathlib import Path

from vgatewayd.core.errors import InputError
from vgatewayd.core.files import open_private
from vgatewayd.diagnosis.model.file import Model, load_model
from vgatewayd.storage.database import sync_folder

LEARNED = ("model/", "trend/")  # The records under these prefixes describe a model's signals.


def is_copy(copy: Path, model: Model) -> bool:
    return bool(model.path) and copy.exists() and filecmp.cmp(copy, str(model.path), shallow=False)


def has_other_signals(copy: Path, model: Model) -> bool:
    with suppress(InputError):  # With no copy to compare, what has been learned is kept.
        return set(load_model(copy).signals) != set(model.signals)
    return False


def replace_copy(copy: Path, source: Path) -> None:
    draft = copy.with_name(f"{copy.name}-new")
    with open(draft, "wb", opener=open_private) as file:
        file.write(source.read_bytes())
        file.flush()
        os.fsync(file.fileno())
    draft.replace(copy)
    sync_folder(copy.parent)
