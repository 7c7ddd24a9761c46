"""A rule's test is a source whose comments mark each finding that the rule must make.

    double d = damping(step);
    //         ^^^^^^^ has no device definition

The carets are the range, on the nearest line of code above. The text is part of the message,
and starts with `CODE: ` where one source tests several rules.
"""

import re

import pytest

from omp_lsp.engine import Engine
from omp_lsp.engine.run import Run
from omp_lsp.engine.supply import data
from omp_lsp.model import Settings, Snapshot
from tests.support.tools import need, write

_MARK = re.compile(r"\s*//\s*(\^+) (.+)")


def marks(path):
    code = 0
    for number, line in enumerate(path.read_text().splitlines(), 1):
        if mark := _MARK.fullmatch(line):
            yield (path, code, mark.start(1) + 1, code, mark.end(1) + 1), mark[2]
        else:
            code = number


@pytest.fixture(scope="package")
def engine():
    with Engine() as engine:
        yield engine


@pytest.fixture
def check(engine, tmp_path):
    """Holds a rule's findings against the marks in one source, or in {name: source}."""

    def run(code, files, *flags, name="main.c", compiler="clang-19", arch="sm_80"):
        files = {name: files} if isinstance(files, str) else files
        codes = (code,) if isinstance(code, str) else code
        folder = write(tmp_path.resolve(), files)
        settings = Settings(need(compiler), (arch,), ("-foffload-lto", *flags), select=codes)
        analysis = engine.analyze(Snapshot((folder,), folder, settings))
        assert not analysis.report.failed, analysis.failures
        unmatched = [mark for each in files for mark in marks(folder / each)]
        unmarked = []
        for finding in analysis.report.findings:
            span = finding.span
            place = (span.path, span.line, span.column, span.end_line, span.end_column)
            own = [
                mark
                for mark in unmatched
                if mark[0] == place and mark[1].removeprefix(f"{finding.code}: ") in finding.message
            ]
            if own:
                unmatched.remove(own[0])
            else:
                unmarked.append((place, finding.message))
        assert unmarked == unmatched == []
        return analysis

    return run


@pytest.fixture
def reports(monkeypatch):
    """Collects each report of the data checks, which then run in this process."""
    collected = []

    def in_process(run, function, *arguments):
        result = function(*arguments)
        if function is data.check_data:
            collected.append(result)
        return result

    monkeypatch.setattr(Run, "in_worker_long", in_process)
    return collected
