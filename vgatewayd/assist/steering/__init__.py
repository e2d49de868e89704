"""Steering advice, cloned from a driver. It only advises: nothing here can reach a bus."""

from importlib.util import find_spec

from vgatewayd.core.errors import InputError


def require_extra() -> None:
    if not all(map(find_spec, ("cv2", "jax", "optax"))):
        raise InputError("steering needs its extra; run: pip install 'vgatewayd[steering]'")
