"""Imports point down the list of layers and form no cycle, and a class name means one thing."""

import ast
from collections import defaultdict
from graphlib import TopologicalSorter
from pathlib import Path

import pinnkit

LAYERS = [
    {"sampling", "derivatives", "display", "memory"},
    {"geometry"},
    {"nn"},
    {"problem"},
    {"reference"},
    {"model"},
    {"decomposition"},
    {"optim"},
    {"objective"},
    {"pieces"},
    {"training"},
    {"inference"},
    {"strategy"},
    {"checks"},
    {"plot", "io"},
    {"solution"},
    {"problems"},
    {"studies"},
    {"pinnkit"},  # the package's own __init__
]
RANK = {name: rank for rank, layer in enumerate(LAYERS) for name in layer}
ROOT = Path(pinnkit.__file__).parent
# The syntax of each module, by the parts of its dotted name. A package stands for its __init__.
MODULES = {
    tuple(part for part in path.relative_to(ROOT.parent).with_suffix("").parts if part != "__init__"): list(
        ast.walk(ast.parse(path.read_text(encoding="utf-8")))
    )
    for path in sorted(ROOT.rglob("*.py"))
}


def imported_by(module):
    """The modules that its imports run, including those inside functions and under TYPE_CHECKING."""
    for node in MODULES[module]:
        if isinstance(node, ast.Import | ast.ImportFrom):
            assert not getattr(node, "level", 0), f"{'.'.join(module)} has a relative import"
            source = node.module.split(".") if isinstance(node, ast.ImportFrom) else []
            for alias in node.names:
                name = (*source, *alias.name.split("."))
                if found := [name[:end] for end in range(1, len(name) + 1) if name[:end] in MODULES]:
                    # The packages on the way run too, but for the importer's own, which have already started.
                    yield from (package for package in found[:-1] if package != module[: len(package)])
                    yield found[-1]


def layer_imports():
    return {(user[:2][-1], used[:2][-1]) for user in MODULES for used in imported_by(user)}


def test_imports_point_down():
    assert not {(user, used) for user, used in layer_imports() if user != used and RANK[used] >= RANK[user]}


def test_no_modules_import_one_another():
    graph = {".".join(module): [".".join(used) for used in imported_by(module)] for module in MODULES}
    TopologicalSorter(graph).prepare()  # its error lists a cycle


def test_no_class_name_is_defined_twice():
    homes = defaultdict(list)
    for module, nodes in MODULES.items():
        for node in nodes:
            if isinstance(node, ast.ClassDef):
                homes[node.name].append(".".join(module))
    assert not {name: modules for name, modules in homes.items() if len(modules) > 1}


def test_the_classical_solvers_share_only_the_problem_statement():
    shared = {"reference", "problem", "geometry", "sampling", "derivatives", "memory"}
    assert {used for user, used in layer_imports() if user == "reference"} <= shared
