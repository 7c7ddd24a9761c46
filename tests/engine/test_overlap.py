"""Work that runs side by side while editing saves time, and never changes an answer."""

import threading
from dataclasses import replace

import psutil
import pytest

from omp_lsp.engine import Engine
from omp_lsp.engine.supply import data
from omp_lsp.model import Certainty, Control
from omp_lsp.toolchain.frontend import Frontend
from tests.engine.programs import LOOP, OPAQUE, kernel, on_device

HEADER = on_device("int level;") + kernel("shared", LOOP)
FIRST, SECOND = kernel("first", "a[0] = level;", LOOP), kernel("second", "opaque();", LOOP)
SOURCE = '#include "own.h"\n' + OPAQUE + FIRST + SECOND


def edited(request, text):
    main = request.root / "main.c"
    return replace(request, focus=(main,), buffers={main: text.encode()})


@pytest.mark.parametrize("compiler", ["clang-16", "clang-19", "clang-22"])
def test_the_device_is_parsed_once_unless_a_kernel_comes_or_goes(
    engine, snapshot, monkeypatch, compiler
):
    request = snapshot({"own.h": HEADER, "main.c": SOURCE}, compiler=compiler, jobs=2)
    engine.analyze(edited(request, SOURCE))
    runs, device = [], Frontend.device
    monkeypatch.setattr(Frontend, "device", lambda *a: runs.append(a) or device(*a))
    for text, expected in (
        (SOURCE.replace(FIRST, FIRST + "\n\n"), 1),
        (SOURCE.replace(OPAQUE, OPAQUE + "\n") + "// The end.\n", 1),
        (SOURCE.replace(FIRST, ""), 2),
    ):
        runs.clear()
        report = engine.analyze(edited(request, text)).report
        assert len(runs) == expected
        (request.root / "main.c").write_text(text)
        uncached = replace(request, settings=replace(request.settings, no_cache=True))
        assert report == engine.analyze(uncached).report


def test_a_verdict_is_final_before_slow_data_checks_end(engine, snapshot, monkeypatch):
    files = {"main.c": OPAQUE + SECOND, "other.c": on_device("void opaque(void) {}")}
    seen, is_final, listing = [], threading.Event(), data._listing

    def show(report):
        seen.append(report.kernels[0].certainty)
        if seen[-1] is not Certainty.PROVISIONAL:
            is_final.set()

    monkeypatch.setattr(data, "_listing", lambda *a: is_final.wait(60) and listing(*a))
    report = engine.analyze(snapshot(files), Control(on_provisional=show)).report
    assert seen == [Certainty.PROVISIONAL, report.kernels[0].certainty]
    assert report.kernels[0].transfers


def test_only_an_editor_gives_the_data_checks_a_worker_of_their_own(snapshot):
    def workers_apart():
        commands = (child.cmdline() for child in set(psutil.Process().children()) - before)
        return sum("omp_lsp.analysis.data.program" in words for words in commands)

    request, before = snapshot(kernel("step", LOOP)), set(psutil.Process().children())
    with Engine() as engine:
        engine.analyze(request)
        assert workers_apart() == 0
        engine.analyze(edited(request, kernel("step", "", LOOP)))
        assert workers_apart() == 1
