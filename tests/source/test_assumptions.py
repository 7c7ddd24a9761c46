import pytest

from omp_lsp.model import NOESCAPE, Spelling
from omp_lsp.source.annotations.assumptions import mentions_assumption
from tests.source.helpers import Source, assumed, ir_of

EVERY_FORM = """\
extern "C" {
[[omp::assume("ompx_a,ompx_b")]] void list();
[[nodiscard, omp::assume("ompx_a"), omp::assume("ompx_" "c")]] int shared();
[[using omp: assume("ompx_a")]] void used();
[[omp::assume("ompx_d")]] void both1(), both2();
void one1 [[omp::assume("ompx_e")]] (), one2();
#pragma omp begin assumes no_openmp, ext_f
void outer();
#pragma omp begin assumes \\
    ext_ompx_g
void inner() {}
#pragma omp end assumes
#pragma omp end assumes
_Pragma("omp begin assumes no_parallelism") void operated(); _Pragma("omp end assumes")
// [[omp::assume("ompx_comment")]]
#if 0
[[omp::assume("ompx_dead")]]
#endif
void none();
void use() {
  list(), (void)shared(), used(), both1(), both2(), one1(), one2(), outer(), operated(), none();
}
}
"""


def test_we_read_what_clang_reads():
    source = Source(EVERY_FORM)
    in_ir = assumed(ir_of("clang-19", source, "-w"))
    assert source.covered() == {(name, symbol) for symbol in in_ir for name in in_ir[symbol]}
    assert len(source.covered()) == 14


def test_the_gnu_attribute_in_each_place():
    source = Source(
        '__attribute__((cold, assume("a"))) void f(void);\n'
        'void g(void) __attribute__((__assume__("b"))), h(void);\n'
        'void __attribute__((assume("c"))) k(void) {}\n',
        "a.c",
    )
    assert source.covered() == {("a", "f"), ("b", "g"), ("c", "k")}
    assert {each.spelling for each in source.written} == {Spelling.GNU}
    assert source.at(source.written[0].span) == '__attribute__((cold, assume("a")))'


def test_a_global_pragma_covers_the_file():
    source = Source("void f();\n#pragma omp assumes ext_x holds(a, b)\nvoid g();")
    (written,) = source.written
    assert (written.written, source.at(written.span)) == ("ext_x", "ext_x")
    assert source.covered() == {("ompx_x", "f"), ("ompx_x", "g")}


def test_a_macro_covers_only_where_it_is_used():
    source = Source('#define PURE \\\n [[omp::assume("a")]]\nvoid f();\nPURE void g();')
    assert [(each.in_macro, each.written) for each in source.written] == [
        (True, "a"),
        (False, "PURE"),
    ]
    assert source.covered() == {("a", "g")}


def test_a_macro_that_does_more_is_not_taken_for_its_assumption():
    source = Source('#define PURE [[omp::assume("a")]] inline\nPURE void g();')
    assert source.covered() == set()


def test_a_guard_is_noticed():
    source = Source(
        '#ifndef H\n#if NEW\n[[omp::assume("a")]]\n#else\n__attribute__((assume("a")))\n#endif\n'
        'void f();\n[[omp::assume("b")]] void g();\n#endif\n'
    )
    found = [(each.declarations[0].name, each.guarded) for each in source.written]
    assert found == [("f", True), ("f", True), ("g", False)]


def test_noescape_names_its_parameter():
    source = Source(
        "void f(M<int, 2> m, [[clang::noescape]] int *a, int *b __attribute__((noescape)),\n"
        "       void (*g)(__attribute__((noescape)) int *));"
    )
    assert [(each.name, each.parameter) for each in source.written] == [
        (NOESCAPE, 1),
        (NOESCAPE, 2),
    ]


@pytest.mark.parametrize(
    "code",
    ["void f(int x) { [[assume(x > 0)]]; __builtin_assume(x); }", '[[gsl::assume("a")]] void f();'],
)
def test_what_is_not_ours(code):
    assert Source(code).written == ()


def test_ordinary_code_is_passed_over():
    assert not mentions_assumption(b"// we assume that n > 0\nvoid f(int n) { assume(n); }")
