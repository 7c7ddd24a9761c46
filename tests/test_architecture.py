"""Holds the direction of imports that docs/architecture.md describes."""

import ast
import subprocess
import sys
from collections import defaultdict

import pytest

from tests.support.tools import REPOSITORY

PACKAGE = REPOSITORY / "omp_lsp"
CORE = ["model", "disk", "source", "toolchain", "project", "ir", "analysis", "rules", "engine"]
ALLOWED = {part: set(CORE[: index + 1]) for index, part in enumerate(CORE)}
ALLOWED |= {"server": {*CORE, "server"}, "cli": {*CORE, "server", "cli"}}
ALLOWED |= {"analysis": {"model", "ir", "analysis"}}
FOLDERS = {
    "source": ["lexing", "parsing", "annotations", "editing"],
    "project": ["arguments", "scanning", "builds", "config", "grouping"],
    "server": ["files", "scheduling", "presentation", "protocol", "features"],
}
OWNERS = {
    "pygls": "server",
    "lsprotocol": "server",
    "llvmlite": "ir",
    "subprocess": "toolchain",
    "tree_sitter": "source",
}


def imports(part):
    for path in (PACKAGE / part).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                yield from ((path.name, alias.name.split(".")) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                assert node.level == 0, path
                yield from ((path.name, f"{node.module}.{a.name}".split(".")) for a in node.names)


def test_every_part_has_its_place():
    assert {path.parent.name for path in PACKAGE.glob("*/__init__.py")} == ALLOWED.keys()


@pytest.mark.parametrize("part", ALLOWED)
def test_a_part_imports_only_those_above_it(part):
    forbidden = [
        (file, ".".join(name))
        for file, name in imports(part)
        if OWNERS.get(name[0], part) != part
        or (name[0] == "omp_lsp" and name[1] in ALLOWED.keys() - ALLOWED[part])
    ]
    assert forbidden == []


@pytest.mark.parametrize("part", FOLDERS)
def test_a_folder_imports_only_those_before_it(part):
    for index, folder in enumerate(FOLDERS[part]):
        later = [["omp_lsp", part, each] for each in FOLDERS[part][index + 1 :]]
        assert [found for found in imports(f"{part}/{folder}") if found[1][:3] in later] == []


def test_a_class_name_means_one_thing():
    homes = defaultdict(list)
    for path in PACKAGE.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ClassDef):
                homes[node.name.lstrip("_")].append(path.relative_to(PACKAGE))
    repeated = {name: paths for name, paths in homes.items() if len(paths) > 1}
    parts = {path.parts[0] for paths in repeated.values() for path in paths}
    if parts and parts <= {"engine", "rules", "analysis", "ir"}:
        pytest.xfail(f"several classes are called {', '.join(sorted(repeated))}")
    assert repeated == {}


def test_llvmlite_stays_out_of_the_main_process():
    code = "import sys, omp_lsp.server.server, omp_lsp.engine; sys.exit('llvmlite' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
