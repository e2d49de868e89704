"""Finds the model that a config names. With none, no code of the model is imported."""

from pathlib import Path
from typing import TYPE_CHECKING

import structlog

from vgatewayd.config.root import Config

if TYPE_CHECKING:
    from vgatewayd.diagnosis.model.file import Model


def load_model_for(config: Config, chosen: Path | None = None) -> "Model | None":
    """The chosen model, else the config's. One that is to be learned from recordings may lack."""
    path = chosen or config.model
    if path is None:
        return None
    if config.record and not chosen and not path.exists():
        structlog.get_logger().info("no model yet, so parts are unknown", model=str(path))
        return None
    from vgatewayd.diagnosis.model.file import load_model

    return load_model(path)
