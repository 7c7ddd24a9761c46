import pytest

from omp_lsp.source.editing.suppression import suppress, suppressed
from tests.source.helpers import Source, compile_


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("\nf(); // omp-lsp: ignore[OMP121, false-assumption]", {"OMP121", "false-assumption"}),
        (
            "\nf(/* omp-lsp: ignore[121 omp133,Unoptimized] */);",
            {"OMP121", "OMP133", "unoptimized"},
        ),
        ("  // omp-lsp: ignore[OMP121]\r\nf(); // omp-lsp: ignore[OMP133]", {"OMP121", "OMP133"}),
        ("g(); // omp-lsp: ignore[A]\nf();", set()),
        ('\nf("// omp-lsp: ignore[A]");', set()),
        ("\nf();\n// omp-lsp: ignore[A]", set()),
    ],
)
def test_suppressed(code, expected):
    assert suppressed(Source(code).text, 2) == expected


def test_an_existing_comment_is_extended():
    source = Source("f(); // omp-lsp: ignore[A] since it is cold\r\n")
    fixed = source.edited([suppress(source.text, source.path, 1, "B")])
    assert fixed.data == b"f(); // omp-lsp: ignore[A, B] since it is cold\r\n"


def test_no_line_changes_its_meaning():
    source = Source(
        "#define TWICE(x) \\\n  ((x) + \\\n   (x))\n"
        "int a = TWICE(1); // why\n"
        "int b; /* a long\n story\n */ int c; /* short */\n"
        'const char *s = R"(one\n)";\n'
        'const char *t = "two \\\n three";\n'
        "#pragma omp declare target \\\n  to(a)\n"
        "char q = '\"';"
    )
    flags = "-E", "-P", "-fopenmp", "-Wall", "-Werror"
    lines = range(1, source.text.line_count + 1)
    fixed = source.edited([suppress(source.text, source.path, line, "OMP121") for line in lines])
    assert all(suppressed(fixed.text, line) == {"OMP121"} for line in lines)
    assert (
        compile_("clang-19", fixed, *flags).split() == compile_("clang-19", source, *flags).split()
    )
