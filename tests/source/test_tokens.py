import subprocess
import sys

import pytest

from omp_lsp.source.lexing import tokens
from tests.source.helpers import Source


def marked(code):
    """`^` marks the column that clang gives, and «» the expected token."""
    before = code.partition("^")[0].replace("«", "").replace("»", "")
    column = len(before.encode()) + 1 if "^" in code else 0
    code = code.replace("^", "")
    start, end = (len(code.partition(mark)[0].replace("«", "").encode()) for mark in "«»")
    return Source(code.replace("«", "").replace("»", "")), column, (start, end)


@pytest.mark.parametrize(
    ("code", "name"),
    [
        ("x = f(1) + ^«f»(2);", "f"),
        ("x = ^a::B<int, C<long>>::template «f»<3>(2);", "f"),
        ("x = ^::«f»(2);", "f"),
        ("grid.cell().^«f»(2);", "f"),
        ('/* é f() */ puts("f("); ff(f); «f»(1);', "f"),
        ("^«CALL»(1); f(2);", "f"),
        ("^CHECK(«f»(1));", "f"),
        ("^(«f»)(1);", "f"),
        ("a ^«<<=» b;", "operator<<="),
        ("Grid ^«g»(3);", "Grid"),
        ("p->^«~Grid»();", "~Grid"),
        ("^«table»[i](3);", None),
        ("  «table[i](3);» // why", None),
        ("  «g(3);»", "f"),
        ("  ^«#pragma omp task»", "__kmpc_omp_task"),
        ("n = 1'000; ^«é»('\"');", "é"),
    ],
)
def test_call_span(code, name):
    source, column, expected = marked(code)
    span = tokens.call_span(source.text, source.path, 1, column, name)
    assert source.text.offsets(span) == expected


@pytest.mark.parametrize(
    "code",
    [
        "void f(int n, double *«v») { v[0] = 1; }",
        "void f() { /* int v; */ g(s.v); g(&v); return v; double «v»[3]; }",
        "void f() { double a = g(1, 2), b[2] = {1, 2}, *«v»; }",
        "void f() { g(a, v); std::array<int, 3> «v»{}; }",
        "void f() { double (*«v»)[3]; }",
        "void f() { p->v = 1; for (auto &«v» : all) {} }",
        "void f() {\n#pragma omp parallel private(a, v)\n int «v» __attribute__((unused)); }",
    ],
)
def test_variable_span(code):
    source, _, expected = marked(code)
    assert source.text.offsets(tokens.variable_span(source.text, source.path, 1, "v")) == expected


def test_a_variable_of_an_earlier_function_is_not_found():
    source = Source("void f() { int v; }\nvoid g() { use(v); }")
    assert tokens.variable_span(source.text, source.path, 2, "v") is None


def test_name_span_looks_a_little_further_down():
    source = Source("static double\nscale(double scale_by) {\n  BODY\n}")
    assert tokens.name_span(source.text, source.path, 1, "scale").line == 2
    assert source.at(tokens.name_span(source.text, source.path, 3, "other")) == "BODY"


def test_directive_span():
    source = Source('  #pragma omp target // why\r\n x; _Pragma("omp target")\n\tOFFLOAD(a)\n')
    spans = [tokens.directive_span(source.text, source.path, line) for line in (1, 2, 3)]
    assert [*map(source.at, spans)] == ["#pragma omp target", '_Pragma("omp target")', "OFFLOAD(a)"]


def test_only_directives_that_make_kernels_count():
    lines = [
        ("\ufeff#pragma omp target", True),
        (" # pragma  omp \\", True),
        ("  target teams", False),
        ("#pragma omp target data map(a)", False),
        ("#pragma omp target enter data map(to: a)", False),
        ("#pragma omp target update to(a)", False),
        ("#pragma omp declare target", False),
        ("// #pragma omp target", False),
        ('auto s = R"x(', False),
        ("#pragma omp target", False),
        (')x";', False),
        ('_Pragma("omp target teams")', True),
        ("[[omp::directive(target teams)]]", True),
        ("[[omp::sequence(directive(target data), directive(target))]]", True),
        ("[[omp::directive(target exit data)]]", False),
    ]
    source = Source("\n".join(line for line, _ in lines))
    found = [span.line for span in tokens.target_directives(source.text, source.path)]
    assert found == [number for number, (_, kernel) in enumerate(lines, 1) if kernel]


def test_importing_loads_no_parser():
    modules = "omp_lsp.source.lexing.tokens, omp_lsp.source.editing.placement"
    code = f"import sys, {modules}; print(*sys.modules)"
    assert b"tree_sitter" not in subprocess.check_output([sys.executable, "-c", code])
