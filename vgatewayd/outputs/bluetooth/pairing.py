"""Pairing. Only a phone that has entered the passkey from the daemon's log gets any data.

Bumble calls any encrypted link authenticated, even after a pairing with no passkey, which anyone
nearby can do. So trust rests on the keys that the pairing made.
"""

import asyncio
from collections.abc import Callable, Hashable
from pathlib import Path

import structlog
from bumble.device import Connection
from bumble.keys import JsonKeyStore, PairingKeys
from bumble.pairing import PairingConfig, PairingDelegate
from bumble.utils import AsyncRunner

# An unpaired connection is then ended, since it would keep the driver's phone out.
PAIR_WITHIN_S = 120.0

log = structlog.get_logger()


def _proves_the_passkey(keys: PairingKeys) -> bool:
    """Only Secure Connections make this key. An older pairing is easily overheard."""
    return bool(keys.ltk and keys.ltk.authenticated)


class Bonds(JsonKeyStore):
    def __init__(self, folder: Path) -> None:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        super().__init__("version-1", str(folder / "bonds.json"))

    async def update(self, name: str, keys: PairingKeys) -> None:
        if _proves_the_passkey(keys):
            await super().update(name, keys)


class _ShowInLog(PairingDelegate):
    async def display_number(self, number: int, digits: int) -> None:
        log.warning("a phone asks to pair", passkey=f"{number:0{digits}}")


def pairing_config(_: Connection) -> PairingConfig:
    return PairingConfig(
        delegate=_ShowInLog(PairingDelegate.DISPLAY_OUTPUT_ONLY),
        identity_address_type=PairingConfig.AddressType.RANDOM,
    )


class Phone:
    """One connection, and what it has been told. `wake` is called when it may have news."""

    def __init__(self, connection: Connection, wake: Callable[[], None]) -> None:
        self.connection = connection
        self._wake = wake
        self._unproven = False  # Without a new pairing, encryption needs a key from `Bonds`.
        self._told: dict[Hashable, set[str]] = {}
        deadline = asyncio.get_running_loop().call_later(PAIR_WITHIN_S, self._dismiss_stranger)
        connection.on("pairing_start", self._start_pairing)
        connection.on("pairing", self._end_pairing)
        connection.on("connection_encryption_change", wake)
        connection.on("disconnection", lambda _: deadline.cancel())

    @property
    def is_paired(self) -> bool:
        return self.connection.is_encrypted and not self._unproven

    def subscribe(self, subject: Hashable, wanted: bool) -> None:
        self._told.pop(subject, None)
        if wanted:
            self._told[subject] = set()
            self._wake()

    def news(self, subject: Hashable, lines: list[str]) -> list[str]:
        """The lines that it has asked for and not yet been told."""
        if not self.is_paired or subject not in self._told:
            return []
        told, self._told[subject] = self._told[subject], set(lines)
        return [line for line in lines if line not in told]

    def _start_pairing(self) -> None:
        self._unproven = True

    def _end_pairing(self, keys: PairingKeys) -> None:
        self._unproven = not _proves_the_passkey(keys)
        self._wake()

    def _dismiss_stranger(self) -> None:
        if not self.is_paired:
            AsyncRunner.spawn(self.connection.disconnect())
