"""Small projects, and loading them as the command line does."""

import json
import shlex

from omp_lsp.model import Snapshot
from omp_lsp.project import ProjectLoader, load_settings
from tests.support.tools import write

OFFLOAD = "-fopenmp --offload-arch=sm_80"
MAIN = "int main(void) { return 0; }\n"


def kernel(name="run"):
    return (
        f"void {name}(int *a) {{\n"
        "#pragma omp target teams distribute parallel for map(a[:8])\n"
        "  for (int i = 0; i < 8; i++) a[i] = i;\n}\n"
    )


def snapshot(root, *paths, buffers=(), focus=(), **options):
    return Snapshot(
        tuple(root / path for path in paths) or (root,),
        root,
        load_settings(root, options, "the command line"),
        {root / name: text.encode() for name, text in dict(buffers).items()},
        tuple(root / name for name in focus),
    )


def load(root, *paths, **options):
    return ProjectLoader().load(snapshot(root, *paths, **options))


def members(project):
    return {
        program.name: [unit.source.name for unit in program.units] for program in project.programs
    }


def database(root, *commands, folder="."):
    """Each command ends with its source."""
    entries = [
        {"directory": str(root), "command": command, "file": shlex.split(command)[-1]}
        for command in commands
    ]
    write(root, {f"{folder}/compile_commands.json": json.dumps(entries, indent=1)})


def only_unit(project):
    (program,) = project.programs
    (unit,) = program.units
    return unit


def compiled(root, command, source="a.c", **options):
    """The unit and the notes that one command gives."""
    write(root, {source: kernel()})
    database(root, f"{command} -c {source}")
    project = load(root, **options)
    return only_unit(project), " ".join(project.notes)


def script(path, canary):
    """A program that leaves a mark if it is ever run."""
    write(path.parent, {path.name: f"#!/bin/sh\ntouch '{canary}'\nexit 1\n"})
    path.chmod(0o755)
    return path


def tree(folder):
    return {path: path.stat().st_mtime_ns for path in [folder, *folder.rglob("*")]}
