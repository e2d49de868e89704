"""Setting up: `init` writes a config, and `doctor` says why one does not work."""

from pathlib import Path

SERVICE_CONFIG = Path("/etc/vgatewayd/vgatewayd.toml")
SERVICE_STATE = Path("/var/lib/vgatewayd")
SERVICE_USER = "vgatewayd"


def usual_config() -> Path:
    """What `init` writes by default, if that is here, and else the service's."""
    here = Path(SERVICE_CONFIG.name)
    return here if here.exists() or not SERVICE_CONFIG.parent.exists() else SERVICE_CONFIG
