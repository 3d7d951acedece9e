import ast

from tests.support import ROOT

LAYERS = [
    "errors",
    "native",
    "storage",
    "convert",
    "records",
    "sources",
    "transforms",
    "training",
    "cli",
]


def test_imports_point_one_way():
    checked = 0
    for path in (ROOT / "tfdata_kit").glob("*/**/*.py"):
        own = LAYERS.index(path.relative_to(ROOT).parts[1])
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("tfdata_kit."):
                assert LAYERS.index(node.module.split(".")[1]) <= own, (path, node.module)
                checked += 1
    assert checked > 100
