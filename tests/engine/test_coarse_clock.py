"""File systems that keep their times in whole seconds, so that a write may change no stamp."""

import os
import time

import pytest

from omp_lsp.engine import Engine
from omp_lsp.server.files.poller import Poller
from omp_lsp.toolchain.files import Disk, Files
from tests.engine.programs import LOOP, OPAQUE, kernel, verdicts
from tests.support.tools import write

HARMLESS, BLOCKING = "#define WORK a[0] = 1\n", "#define WORK opaque()\n"
SECOND = 1_000_000_000


@pytest.fixture
def header(tmp_path, monkeypatch):
    """A header whose every write falls in one second. The clock stands late in that second."""
    path = write(tmp_path.resolve(), {"work.h": HARMLESS}) / "work.h"
    second, real = (time.time_ns() // SECOND + 60) * SECOND, os.stat

    def stat(name, **options):
        status = real(name, **options)
        if str(name) != str(path):
            return status
        return os.stat_result(status, {"st_ctime_ns": second, "st_mtime_ns": second})

    monkeypatch.setattr(os, "stat", stat)
    monkeypatch.setattr(time, "time_ns", lambda: second + SECOND * 9 // 10)
    return path


def test_a_second_write_reaches_the_report_and_the_cache(header, snapshot):
    request = snapshot('#include "work.h"\n' + OPAQUE + kernel("step", "WORK;", LOOP))
    with Engine() as engine:
        assert verdicts(engine.analyze(request).report) == {"step": "spmdized"}
        header.write_text(BLOCKING)
        assert verdicts(engine.analyze(request).report) == {"step": "generic/fallback"}
    header.write_text(HARMLESS)
    with Engine() as engine:
        assert verdicts(engine.analyze(request).report) == {"step": "spmdized"}


@pytest.mark.parametrize("seen_before", [True, False])
def test_a_write_during_a_compile_keeps_its_result_out_of_the_cache(header, seen_before):
    files = Files(Disk(), {})
    if seen_before:
        files.digest(str(header))
    header.write_text(BLOCKING)
    assert not files.held_still([str(header)])


def test_a_file_whose_second_is_long_past_is_trusted_again(header, monkeypatch):
    later = time.time_ns() + 3 * SECOND
    monkeypatch.setattr(time, "time_ns", lambda: later)
    assert Files(Disk(), {}).held_still([str(header)])


@pytest.mark.parametrize("seconds_later", [0, 5])
def test_the_servers_poller_sees_a_second_write(header, monkeypatch, seconds_later):
    poller, now = Poller(header.parent, None), time.time_ns()
    # It may have been written after it was read, although its stamp is earlier.
    assert poller.changes([header], now, walk=False) == {header}
    assert poller.changes([header], now, walk=False) == set()
    header.write_text(BLOCKING)
    monkeypatch.setattr(time, "time_ns", lambda: now + seconds_later * SECOND)
    assert poller.changes([header], now, walk=False) == {header}
    assert poller.changes([header], now, walk=False) == set()
