import ast
from collections import defaultdict
from pathlib import Path

import vgatewayd


def test_one_name_means_one_class():
    files = defaultdict(list)
    for path in Path(vgatewayd.__file__).parent.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.ClassDef):
                files[node.name].append(str(path))
    assert "Pipeline" in files
    assert {name: paths for name, paths in files.items() if len(paths) > 1} == {}
