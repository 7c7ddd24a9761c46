import os
import subprocess
from dataclasses import replace

import pytest

from omp_lsp.engine import Engine
from omp_lsp.engine.compiling import plain_units
from omp_lsp.model import Control
from omp_lsp.toolchain.cache import Cache, key
from tests.engine.programs import LOOP, NO_LTO, OPAQUE, kernel, verdicts
from tests.support.real_build import llvm_folder
from tests.support.tools import OMP_LSP, write

BLOCKED = OPAQUE + kernel("step", "opaque();", LOOP)


@pytest.fixture
def cache(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("own-cache")
    monkeypatch.setenv("OMP_LSP_CACHE_DIR", str(folder))
    return folder


def entries(cache):
    return sorted(cache.glob("entries/*/*"))


def afresh(request):
    """The report of a new engine, and the kinds of work that it did."""
    work = set()
    with Engine() as engine:
        control = Control(on_progress=lambda progress: work.add(progress.message))
        return engine.analyze(request, control).report, work


def test_an_unchanged_project_needs_no_work(cache, snapshot):
    files = {
        f"s{n}.cpp": f"#include <cstdio>\n{BLOCKED.replace('step', f's{n}')}" for n in range(3)
    }
    request = snapshot(files)
    report, work = afresh(request)
    assert work == {
        "Precompiling headers",
        "Compiling",
        "Optimizing",
        "Linking",
        "Checking the data",
    }
    assert afresh(request) == (report, set())


def test_a_damaged_entry_is_rebuilt(cache, snapshot):
    request = snapshot(BLOCKED)
    report, _ = afresh(request)
    for number, path in enumerate(entries(cache)):
        data = path.read_bytes()
        path.write_bytes([b"", data[: len(data) // 2], data[:-2] + b"??"][number % 3])
    assert afresh(request) == (report, {"Compiling", "Optimizing", "Linking", "Checking the data"})
    assert afresh(request) == (report, set())


def test_no_cache_leaves_none(cache, snapshot):
    report, _ = afresh(snapshot(BLOCKED, no_cache=True))
    assert verdicts(report) == {"step": "generic/fallback"}
    assert entries(cache) == []


def test_the_key_covers_the_device_runtime(cache, snapshot, tmp_path_factory):
    runtime = tmp_path_factory.mktemp("runtime") / "runtime.bc"
    runtime.write_bytes((llvm_folder() / "lib/libomptarget-nvptx-sm_80.bc").read_bytes())
    request = snapshot(BLOCKED, NO_LTO, f"--libomptarget-nvptx-bc-path={runtime}")
    assert not afresh(request)[0].failed
    runtime.write_bytes(b"not bitcode")
    assert afresh(request)[0].failed


def test_the_key_covers_the_compiler_and_system_headers(cache, snapshot, tmp_path_factory):
    system = write(tmp_path_factory.mktemp("system"), {"vendor.h": "#define WORK opaque()\n"})
    source = "#include <vendor.h>\n" + OPAQUE + kernel("step", "WORK;", LOOP)
    request = snapshot(source, "-isystem", str(system))
    assert verdicts(afresh(request)[0]) == {"step": "generic/fallback"}
    other = replace(request, settings=replace(request.settings, compiler="clang-22"))
    assert "Compiling" in afresh(other)[1]
    write(system, {"vendor.h": "#define WORK a[0] = 1\n"})
    assert verdicts(afresh(request)[0]) == {"step": "spmdized"}


def test_two_processes_share_a_cache(cache, snapshot):
    folder = snapshot(BLOCKED).root
    command = [*OMP_LSP, "check", "--format", "concise"]
    both = [subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE) for _ in range(2)]
    first, second = (process.communicate()[0] for process in both)
    assert [process.returncode for process in both] == [1, 1]
    assert first == second
    assert b"OMP121" in first
    assert not list(cache.rglob(".tmp-*"))


def test_the_least_recently_used_entries_go_at_the_limit(tmp_path):
    store = Cache(tmp_path, limit=100_000)
    for number in range(100):
        store.put(key(number), bytes(10_000))
        os.utime(next(tmp_path.rglob(key(number))), (number, number))
        assert store.get(key(0))
    assert sum(path.stat().st_size for path in entries(tmp_path)) <= 100_000
    assert store.get(key(99))
    assert store.get(key(50)) is None


@pytest.mark.parametrize("existing", ["first/other.h", "first/config/other.h"])
def test_a_new_header_that_hides_another_is_noticed(cache, snapshot, existing):
    source = '#include "config/work.h"\n' + OPAQUE + kernel("step", "WORK;", LOOP)
    files = {"main.c": source, existing: "", "second/config/work.h": "#define WORK a[0] = 1\n"}
    request = snapshot(files, "-Ifirst", "-Isecond", NO_LTO)
    assert verdicts(afresh(request)[0]) == {"step": "spmdized"}
    write(request.root, {"first/config/work.h": "#define WORK opaque()\n"})
    assert verdicts(afresh(request)[0]) == {"step": "generic/fallback"}


def test_a_file_that_was_only_asked_for_is_noticed(cache, snapshot):
    statement = '#if __has_include("made/site.cuh")\nopaque();\n#endif'
    request = snapshot(OPAQUE + kernel("step", statement, "a[0] = 1;", LOOP), NO_LTO)
    assert verdicts(afresh(request)[0]) == {"step": "spmdized"}
    write(request.root, {"made/site.cuh": ""})
    assert verdicts(afresh(request)[0]) == {"step": "generic/fallback"}


def test_a_header_that_nothing_would_find_changes_nothing(cache, snapshot):
    source = '#include <stdio.h>\n#include "config/work.h"\n' + kernel("step", "WORK;", LOOP)
    files = {"main.c": source, "include/config/work.h": "#define WORK a[0] = 1\n"}
    request = snapshot(files, "-Iinclude", NO_LTO)
    report, _ = afresh(request)
    # `bits/types.h` and `config/work.h` are read, by those names and no others.
    unrelated = ["version.h", "include/types.h", "include/config/more.h", "include/bits/own.h"]
    write(request.root, dict.fromkeys(unrelated, ""))
    assert afresh(request) == (report, set())
    write(request.root, {"include/bits/types.h": "#error hidden\n"})
    assert afresh(request)[0].failed


def test_a_file_that_a_macro_or_a_system_header_asks_for_is_noticed(
    cache, snapshot, tmp_path_factory
):
    system = write(
        tmp_path_factory.mktemp("system"),
        {"vendor.h": "#if __has_include(<site/a.h>)\n#error a\n#endif\n"},
    )
    source = '#include <vendor.h>\n#define NAME "b.h"\n#if __has_include(NAME)\n#error b\n#endif\n'
    request = snapshot(source + kernel("step", LOOP), "-I.", "-isystem", str(system))
    for name in ("site/a.h", "b.h"):
        assert not afresh(request)[0].failed
        write(request.root, {name: ""})
        assert afresh(request)[0].failed
        (request.root / name).unlink()


@pytest.mark.parametrize("library", ["", kernel("hidden", LOOP)], ids=["plain", "offloading"])
def test_many_files_with_no_device_code_are_not_compiled(
    snapshot, monkeypatch, tmp_path_factory, library
):
    monkeypatch.setattr(plain_units, "_FEW", 2)
    system = write(tmp_path_factory.mktemp("system"), {"vendor.h": library})
    monkeypatch.setenv("C_INCLUDE_PATH", str(system))
    files = {f"host{n}.c": f"int host{n};\n" for n in range(4)}
    request = snapshot({**files, "user.c": "#include <vendor.h>\n", "main.c": kernel("step", LOOP)})
    report, _ = afresh(request)
    assert verdicts(report).keys() == ({"step", "hidden"} if library else {"step"})
    assert any("5 files of" in note for note in report.notes) == (not library)
