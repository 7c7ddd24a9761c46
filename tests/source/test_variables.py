import pytest

from omp_lsp.source.parsing.variables import variable_definitions
from omp_lsp.source.text import Text


@pytest.mark.parametrize(
    ("before", "definition", "after"),
    [
        ("extern double k;\n", "double k = 1;", ""),
        ("int f(int k) { int j = k; return j; }\n", "static int j, k[2] = {1, 2};", "\nint m = k;"),
        ("namespace n {\n", "const Law<int> Table::k{1, {2}};", "\n}"),
        ('extern "C" {\n', "extern const int k = 1;", "\n}"),
        ("struct S { int k; };\n#include <x.h>\n", "struct { int a; } k;", ""),
        ("bool operator==(S a, S k) { return 1; }\n", "double (*k[2])(int) = {f, g};", ""),
    ],
)
def test_the_one_statement_that_defines_a_variable(before, definition, after):
    data = (before + definition + after).encode()
    found = [data[start:end].decode() for start, end in variable_definitions(Text(data), "k")]
    assert found == [definition]
