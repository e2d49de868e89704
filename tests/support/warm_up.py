"""Compiles the kernels that the daemon and the log reader use, for a guest to find in the cache."""

import subprocess
import sys
import tempfile

from tests.support.routing import Bench
from vgatewayd.gateway.fast_path import compile_fast_path

if __name__ == "__main__":
    compile_fast_path(Bench())
    with tempfile.TemporaryDirectory() as folder:
        for command in "demo --duration 1", "simulate --duration 1 --out a.log", "decode a.log":
            arguments = [sys.executable, "-m", "vgatewayd", *command.split()]
            subprocess.run(arguments, check=True, cwd=folder, stdout=subprocess.DEVNULL)
