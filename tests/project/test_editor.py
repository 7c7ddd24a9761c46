"""Open files, and one loader that lives through many edits."""

import random
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from omp_lsp.disk import reading
from omp_lsp.model import UserError
from omp_lsp.project import ProjectLoader
from tests.project.helpers import MAIN, OFFLOAD, database, kernel, load, members, snapshot
from tests.support.tools import write


@pytest.fixture(params=["plain", "database"])
def workspace(root, request):
    write(root, {"x.c": f'#include "t.h"\n{kernel()}{MAIN}', "y.c": kernel() + MAIN})
    write(root, {"plain.c": '#include "p.h"\n', "p.h": "", "t.h": ""})
    if request.param == "database":
        database(root, *(f"clang {OFFLOAD} -c {name}.c" for name in ("x", "y", "plain")))
    return root


@pytest.mark.parametrize(
    ("focus", "programs"),
    [(["y.c"], ["y"]), (["t.h"], ["x"]), (["plain.c", "p.h"], []), (["never-saved.c"], [])],
)
def test_only_programs_with_offload_code_around_an_open_file_are_loaded(workspace, focus, programs):
    project = load(workspace, focus=focus)
    assert list(members(project)) == programs
    assert programs or not (project.notes or project.findings)


def test_a_broken_database_matters_only_to_files_that_offload(workspace):
    write(workspace, {"compile_commands.json": "["})
    assert load(workspace, focus=["plain.c"]).programs == ()
    with pytest.raises(UserError, match="not valid JSON"):
        load(workspace, focus=["x.c"])


def test_an_unsaved_file_needs_no_folder_and_no_workspace(root):
    write(root, {"other.c": ""})
    far = root.parent / "unsaved/new.c"
    project = load(root, focus=[far], buffers={far: kernel() + MAIN})
    assert members(project) == {"new": ["new.c"]}
    assert project.programs[0].units[0].directory == root.parent


def test_an_open_file_finds_the_database_of_its_own_subproject(root):
    write(root, {"sub/a.c": kernel()})
    database(root / "sub", f"clang {OFFLOAD} -DSUB -c a.c", folder="build")
    assert load(root, focus=["sub/a.c"]).programs[0].units[0].flags == ("-DSUB",)


def test_a_keystroke_reads_no_file_and_gives_the_same_project(workspace, monkeypatch):
    def typed(count):
        text = f"{kernel()}{MAIN}// {count}"
        return loader.load(snapshot(workspace, focus=["y.c"], buffers={"y.c": text}))

    loader = ProjectLoader()
    time.sleep(0.05)
    first = typed(0)
    monkeypatch.setattr(reading, "read_bytes", lambda path, _limit: pytest.fail(f"read {path}"))
    with ThreadPoolExecutor(4) as pool:
        assert all(project is first for project in pool.map(typed, range(40)))


def test_a_loader_that_remembers_agrees_with_a_new_one(root):
    def outcome(loader, state):
        try:
            return loader.load(state)
        except UserError as error:
            return error.message

    dice, loader, buffers = random.Random(5), ProjectLoader(), {}
    texts = ["", MAIN, kernel(), kernel() + MAIN, '#include "h.h"\n', "#include <h.h>\n"]
    for _ in range(150):
        name = dice.choice(["a.c", "b.c", "sub/c.c", "h.h", "include/h.h"])
        match dice.randrange(8):
            case 0:
                (root / dice.choice([name, "build/compile_commands.json"])).unlink(missing_ok=True)
            case 1:
                buffers[name] = dice.choice(texts)
            case 2:
                buffers.pop(name, None)
            case 3:
                write(root, {"f.rsp": f"{OFFLOAD} -O{dice.randrange(3)} -Iinclude"})
            case 4:
                commands = (f"clang @f.rsp -c {source}" for source in ("a.c", "sub/c.c"))
                database(root, *commands, folder="build")
            case _:
                write(root, {name: dice.choice(texts)})
        time.sleep(dice.choice([0, 0.025]))
        for focus in ([], ["a.c"]):
            state = snapshot(root, buffers=buffers, focus=focus)
            assert outcome(loader, state) == outcome(ProjectLoader(), state)
