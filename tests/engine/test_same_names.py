"""Files of one name in different folders each keep their own remarks."""

import json
import os

import pytest

from omp_lsp.model import Settings, Snapshot
from tests.engine.programs import NO_LTO, on_device
from tests.project.helpers import OFFLOAD
from tests.support.tools import need, write


def part(own, other, fill):
    """Both parts have their `s` at one line and column, and call each other."""
    helpers = f"""{fill}
double from_{other}(void); double from_{own}(void) {{ return 1; }}
static double sum_{own}(int c) {{
  double s[3];
  fill_{own}(s, c);
  return s[0] + s[1] + s[2] + from_{other}();
}}"""
    return on_device(helpers) + (
        f"void run_{own}(double *r, int n) {{\n"
        "#pragma omp target teams distribute parallel for map(from : r[0 : n])\n"
        f"  for (int i = 0; i < n; i++) r[i] = sum_{own}(i);\n}}\n"
    )


CAPTURED = part("a", "b", "void fill_a(double *p, int c);")
FREE = part("b", "a", "static void fill_b(double *p, int c) { p[0] = p[1] = p[2] = c; }")


def globalized(report, root):
    found = [finding for finding in report.findings if finding.code == "OMP112"]
    return [str(finding.span.path.relative_to(root)) for finding in found]


@pytest.mark.parametrize("lto", [NO_LTO, "-foffload-lto"])
@pytest.mark.parametrize(
    ("captured", "free"),
    [("one/k.c", "two/k.c"), ("two/k.c", "one/k.c"), ("k.c", "sub/k.c"), ("主.c", "计算.c")],
)
def test_a_variable_is_not_taken_for_its_namesakes(analyze, lto, captured, free):
    analysis = analyze({captured: CAPTURED, free: FREE}, lto)
    assert globalized(analysis.report, analysis.snapshot.root) == [captured]


@pytest.mark.parametrize("lto", [NO_LTO, "-foffload-lto"])
def test_each_file_may_be_compiled_from_its_own_folder(engine, tmp_path, lto):
    command = f"{need('clang-19')} -O2 {OFFLOAD} {lto} -c k.c"
    entries = [{"directory": name, "file": "k.c", "command": command} for name in ("one", "two")]
    files = {"one/k.c": CAPTURED, "two/k.c": FREE, "compile_commands.json": json.dumps(entries)}
    root = write(tmp_path.resolve(), files)
    assert globalized(engine.analyze(Snapshot((root,), root)).report, root) == ["one/k.c"]


def test_headers_of_one_name_in_one_source(analyze):
    files = {"main.c": '#include "x/k.h"\n#include "y/k.h"\n', "x/k.h": CAPTURED, "y/k.h": FREE}
    analysis = analyze(files, NO_LTO)
    assert globalized(analysis.report, analysis.snapshot.root) == ["x/k.h"]


@pytest.mark.parametrize("name", [b"caf\xe9/k.c", b"project/caf\xe9.c"], ids=["folder", "file"])
def test_a_path_that_is_not_utf_8_keeps_its_remarks(engine, tmp_path, name):
    source = write(tmp_path.resolve(), {os.fsdecode(name): CAPTURED}) / os.fsdecode(name)
    root = source.parent
    request = Snapshot((root,), root, Settings(need("clang-19"), ("sm_80",), (NO_LTO,)))
    assert globalized(engine.analyze(request).report, root) == [source.name]
