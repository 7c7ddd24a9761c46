import pytest
from hypothesis import given
from hypothesis import strategies as st

from omp_lsp.project.scanning.scan import read_definitions, scan_source
from tests.project.helpers import OFFLOAD, database, kernel, load, only_unit
from tests.support.tools import write


@pytest.mark.parametrize(
    ("text", "offloads"),
    [
        ("#pragma omp parallel for\n#pragma once", False),
        ("/*\n#pragma omp target\n*/ // \\\n#pragma omp target", False),
        ('auto s = R"x(\n#pragma omp target\n)x";', False),
        ("#if 0\n#pragma omp target\n#endif", False),
        ('#include <vector>\n_Pragma("GCC ivdep")', False),
        ('#include "plain.h"', False),
        ("#if 0\n#else\n#pragma omp target\n#endif", True),
        ("\ufeff  #  pragma /* why */ omp \\\r\n declare target", True),
        ("char *s = \"/*\", c = '\"'; int n = 1'000;\r#pragma omp target", True),
        ("%:pra\\\ngma omp target", True),
        ('char *s = ERROR"(";\n#pragma omp target', True),
        ("#pragma omp MY_DIRECTIVE", True),
        ("#define OMP(x) _Pragma(#x)", True),
        ("[[omp::directive(target)]];", True),
        ("#include <deep.h>", True),
        ('#include "missing.h"', True),
        ("#include COMPUTED", True),
    ],
)
def test_a_unit_offloads_unless_it_surely_does_not(root, text, offloads):
    write(root, {"a.c": text.encode(), "plain.h": '#include "plain.h"'})
    write(root, {"include/deep.h": '#include "k.h"', "include/k.h": kernel()})
    assert only_unit(load(root)).offloads is offloads


@pytest.mark.parametrize("flag", ["-I", "-iquote ", "-isystem ", "-include inc/k.h -I"])
def test_headers_are_found_by_the_commands_flags_and_in_buffers(root, flag):
    write(root, {"a.c": "" if "-include" in flag else '#include "k.h"', "inc/k.h": ""})
    database(root, f"clang {OFFLOAD} {flag}inc -c a.c")
    assert not only_unit(load(root)).offloads
    assert only_unit(load(root, buffers={"inc/k.h": kernel()})).offloads


@pytest.mark.parametrize(
    ("text", "defines"),
    [
        ("int\nmain (int argc,\n char **argv)\n{", True),
        ("auto main() -> int try {", True),
        ("main(argc, argv) int argc; char **argv; {", True),
        ("#ifndef LIBRARY\nint main() {}\n#endif", True),
        ("#ifdef MPI\nint main(int c, char **v) {\n#else\nint main() {\n#endif\n}", True),
        ("#define DEMO\n#if defined(DEMO)\nint main() {}\n#endif", True),
        ("int main(void);", False),
        ("int domain(void) {} int App::main() {}", False),
        ("struct App {\n  int main() {}\n};", False),
        ("namespace app {\nint main() {}\n}", False),
        ('char *s = "int main() {}"; // int main() {}', False),
    ],
)
def test_only_a_real_main_counts(text, defines):
    assert scan_source(text.encode()).defines_main(frozenset()) is defines


def test_only_strong_external_definitions_can_be_rivals():
    text = b"""
        double *f(int n) { if (n) { g(); } } void declared(void); static void s(void);
        void s(void) {} inline int i() {} template <class T> T t(T) {} TEST(a, b) {}
        namespace { void hidden() {} }
        #ifdef A
        void either() {}
        #endif
    """
    assert read_definitions(text) == {("f", "intn")}
    assert not read_definitions(b"__attribute__((weak)) int f(void) {}")


TOKENS = [b"#if ", b"#else", b"#endif", b"#define ", b"#include ", b"main", b"\xe9", b"\0", b"R"]


@given(st.lists(st.sampled_from([*TOKENS, *(bytes([c]) for c in b"\n\"'(){}/*\\<> 0")])))
def test_line_ends_and_a_byte_order_mark_change_nothing(tokens):
    text = b"".join(tokens)
    other = b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n")
    assert scan_source(text) == scan_source(other)
    assert read_definitions(text) == read_definitions(other)
