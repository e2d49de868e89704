import os
import shutil
import subprocess
import sys
from pathlib import Path

import vgatewayd

CALLER = """
from vgatewayd.callee import answer
from vgatewayd.core.kernel import kernel

@kernel
def ask():
    return answer()
"""
CALLEE = """
from vgatewayd.core.kernel import kernel

@kernel
def answer():
    return {}
"""


def test_an_edit_to_a_callee_in_another_file_is_noticed(tmp_path):
    package = tmp_path / "vgatewayd"
    (package / "core").mkdir(parents=True)
    for name in ("__init__.py", "core/__init__.py", "core/kernel.py"):
        shutil.copy(Path(vgatewayd.__file__).parent / name, package / name)
    (package / "caller.py").write_text(CALLER)
    script = "from vgatewayd.caller import ask; print(ask(), len(ask.stats.cache_hits))"
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}

    def ask(answer):
        (package / "callee.py").write_text(CALLEE.format(answer))
        command = [sys.executable, "-B", "-c", script]
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True).strip()

    assert [ask(1), ask(1), ask(2)] == ["1 0", "1 1", "2 0"]
