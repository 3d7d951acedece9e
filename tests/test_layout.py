import ast
import re

import pytest

from tests.support import ROOT, optional, run_python

LAYERS = [
    "moved",
    "errors",
    "display",
    "spelling",
    "native",
    "io",
    "formats",
    "catalog",
    "options",
    "tables",
    "convert",
    "readback",
    "features",
    "pipeline",
    "sources",
    "transforms",
    "monolith",
    "training",
    "federated",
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


def members_of_classes():
    """By each class's name: what it defines or assigns, with what its own bases here do."""
    members, bases = {}, {}
    for path in (ROOT / "tfdata_kit").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ClassDef):
                inner = list(ast.walk(node))
                own = members.setdefault(node.name, set())
                own |= {n.name for n in inner if isinstance(n, ast.FunctionDef)}
                own |= {
                    n.attr
                    for n in inner
                    if isinstance(n, ast.Attribute) and isinstance(n.ctx, ast.Store)
                }
                bases.setdefault(node.name, []).extend(map(ast.unparse, node.bases))

    def of(name):
        return members.get(name, set()).union(*map(of, set(bases.get(name, ())) - {name}))

    return {name: of(name) for name in members}


def test_only_two_files_use_tensorflows_private_names():
    users, members = set(), members_of_classes()
    for path in (ROOT / "tfdata_kit").rglob("*.py"):
        if not re.search(r"import (tensorflow|keras)", text := path.read_text()):
            continue
        nodes = list(ast.walk(ast.parse(text)))
        attributes = [node for node in nodes if isinstance(node, ast.Attribute)]
        own = {"_replace", "_asdict", "_fields", "_known"}  # Of named tuples, and ClientData.
        own |= {node.attr for node in attributes if isinstance(node.ctx, ast.Store)}
        own |= {node.id for node in nodes if isinstance(node, ast.Name)}
        own |= {node.name for node in nodes if isinstance(node, ast.FunctionDef)}
        own = own.union(*(members[node.name] for node in nodes if isinstance(node, ast.ClassDef)))
        if any(re.match("_[a-z]", node.attr) and node.attr not in own for node in attributes):
            users.add(path.name)
    assert users == {"private_tf.py", "private_iterators.py"}


@pytest.mark.extras
@pytest.mark.parametrize("first", ["tfdata_kit.ops", "torch", "pyarrow", "pandas"])
def test_import_order_does_not_matter(first, write, tmp_path):
    optional("torch"), optional("pandas")
    code = f"""
import {first}, sys, pandas, tfdata_kit.convert.api, torch, pyarrow.parquet, tfdata_kit as tk
tk.csv_to_tfrecord(*sys.argv[1:])
print(next(iter(tk.to_torch(tk.load(sys.argv[2]))))["a"].sum().item())
"""
    result = run_python("-c", code, write("a\n1\n2\n"), tmp_path / "out")
    assert (result.returncode, result.stdout) == (0, b"3\n"), result.stderr.decode()
