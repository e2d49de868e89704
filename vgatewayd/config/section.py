"""What every table of the config has in common."""

import os
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationInfo

from vgatewayd.core.frames import MAX_EXTENDED_ID

NAME_MAX, PATH_MAX = 255, 4096


class Section(BaseModel):
    """An unknown key is an error. A key's docstring is its entry in the reference."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        use_attribute_docstrings=True,
        defer_build=True,
    )


def beside_the_file(path: Path, info: ValidationInfo) -> Path:
    try:
        path = (info.context or {}).get("folder", Path()) / path.expanduser()
    except RuntimeError:
        raise ValueError(f"there is no home folder {path.parts[0]}") from None
    name = os.fsencode(path)
    if len(name) >= PATH_MAX or max(map(len, name.split(b"/"))) > NAME_MAX:
        raise ValueError(f"is too long: a file's name has at most {NAME_MAX} bytes")
    return path


RelativePath = Annotated[Path, AfterValidator(beside_the_file)]
Name = Annotated[str, Field(min_length=1, max_length=128)]
CanId = Annotated[int, Field(ge=0, le=MAX_EXTENDED_ID)]
