"""`[record]`: keep drives for `learn`."""

from pydantic import Field

from vgatewayd.config.section import RelativePath, Section

GOOD_HOURS = 10.0  # With less driving, the stated rate of false alarms is an extrapolation.


class Record(Section):
    folder: RelativePath | None = None
    """Where the drives go, each as a compressed candump log. Default: `drives` in `state_dir`."""
    max_mb: float = Field(2000, ge=0.01)
    """The most that they may take. Past this, the oldest are deleted."""
    learn: bool = True
    """Whether the daemon learns the config's `model` from them by itself, and trains it again."""
    learn_after_hours: float = Field(GOOD_HOURS, gt=0)
    """How much healthy driving the first model waits for, and how much more each later one."""
    sibling: RelativePath | None = None
    """A like vehicle's model. Calibrated on the first half hour, it serves until that first one."""
