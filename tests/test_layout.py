"""Imports point down the list of layers, and never up."""

import ast
from pathlib import Path

import pinnkit

LAYERS = [
    {"sampling", "derivatives", "display", "memory"},
    {"geometry"},
    {"nn"},
    {"problem"},
    {"reference"},
    {"training"},
    {"checks"},
    {"plot", "io"},
    {"solution"},
    {"problems"},
    {"studies"},
]
RANK = {name: rank for rank, layer in enumerate(LAYERS) for name in layer}


def imports():
    root = Path(pinnkit.__file__).parent
    for path in set(root.rglob("*.py")) - {root / "__init__.py"}:
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("pinnkit"):
                for alias in node.names:
                    yield (
                        path.relative_to(root).parts[0].removesuffix(".py"),
                        f"{node.module}.{alias.name}".split(".")[1],
                    )


def test_imports_point_down():
    assert not {(user, used) for user, used in imports() if user != used and RANK[used] >= RANK[user]}


def test_the_classical_solvers_share_only_the_problem_statement():
    assert {used for user, used in imports() if user == "reference"} <= {
        "reference",
        "problem",
        "geometry",
        "sampling",
        "memory",
    }
