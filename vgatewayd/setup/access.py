"""Who may read the files that hold secrets."""

import grp
import pwd
import shlex
import shutil
import stat
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

from vgatewayd.config.root import Config
from vgatewayd.core.files import PRIVATE
from vgatewayd.setup import SERVICE_USER
from vgatewayd.setup.findings import CheckResult, fail, warn


def holds_password(url: str) -> bool:
    return bool(urlsplit(url).password)


def restrict(path: Path, is_for_service: bool) -> None:
    """Closes a file to all but its owner and, if it is the service's, the service's group."""
    with suppress(PermissionError):  # FAT has no permissions.
        path.chmod(PRIVATE)
    if is_for_service:
        with suppress(KeyError):  # The installer makes the group, and then gives it the config.
            shutil.chown(path, group=grp.getgrnam(SERVICE_USER).gr_gid)
            path.chmod(PRIVATE | stat.S_IRGRP)


def service_may(path: Path, right: int) -> bool:
    """`right` is one of the bits for others, such as `stat.S_IROTH`."""
    status = path.stat()
    with suppress(KeyError):  # Until the service is installed, it has no user.
        user = pwd.getpwnam(SERVICE_USER)
        shift = 6 if status.st_uid == user.pw_uid else 3 if status.st_gid == user.pw_gid else 0
        return bool(status.st_mode >> shift & right)
    return True


def check_access(config: Config, path: Path, is_for_service: bool) -> Iterator[CheckResult]:
    mqtt, web = config.mqtt, config.web
    secrets = [path] if (mqtt and holds_password(mqtt.url)) or (web and web.token) else []
    if mqtt:
        secrets += filter(None, [mqtt.password_file, mqtt.key_file or mqtt.cert_file])
    for file in dict.fromkeys([path, *secrets]):
        name = shlex.quote(str(file))
        mend = (
            f"Run `sudo chown root:{SERVICE_USER} {name}; sudo chmod 640 {name}`."
            if is_for_service
            else f"Run `chmod 600 {name}`."
        )
        with suppress(OSError):  # The broker's check names a file that is missing.
            if is_for_service and not service_may(file, stat.S_IROTH):
                yield fail("permissions", f"the service cannot read {file}", mend)
            elif file in secrets and file.stat().st_mode & stat.S_IROTH:
                yield warn("permissions", f"{file} holds a secret, and everyone can read it", mend)
