"""Holds the direction of imports that docs/architecture.md describes."""

import ast
import subprocess
import sys

import pytest

from tests.support.tools import REPOSITORY

PACKAGE = REPOSITORY / "omp_lsp"
CORE = ["model", "disk", "source", "toolchain", "project", "ir", "analysis", "rules", "engine"]
ALLOWED = {part: set(CORE[: index + 1]) for index, part in enumerate(CORE)}
ALLOWED |= {"server": {*CORE, "server"}, "cli": {*CORE, "server", "cli"}}
ALLOWED |= {"analysis": {"model", "ir", "analysis"}}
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


def test_llvmlite_stays_out_of_the_main_process():
    code = "import sys, omp_lsp.server.server, omp_lsp.engine; sys.exit('llvmlite' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
