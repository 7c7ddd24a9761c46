"""Code that only some builds have."""

import pytest

from omp_lsp.source.directives.other_builds import has_varying_use, varies, varying_macros

HEADER = b"""
#ifndef UTIL_H
#define UTIL_H
#define FIXED(x) show(x)
#ifndef MIN
#define MIN(a, b) (a < b ? a : b)
#endif
#ifdef SINGLE
#define REAL float
#define SIZE (1 << 20)
#define LOG(x) show(x)
#define DUMP show(y)
#else
#define LOG(x)
#define DUMP
#endif
#define OUTER(x) LOG(x)
#endif
"""


@pytest.mark.parametrize(
    ("code", "has_other_code", "has_other_use"),
    [
        (b"FIXED(y); REAL z = MIN(y[0], SIZE);", False, False),
        (b"#if X\n#pragma unroll\n#endif\nfor (;;) y[0]++;", False, False),
        (b"assert(n > 0);", False, False),
        (b"assert(y[0]);", False, True),
        (b"LOG(n); y[0] = 1;", True, False),
        (b"OUTER (y[1]);", True, True),
        (b"DUMP;", True, True),
        (b"#if X\nn++;\n#else\n#endif\n", True, False),
        (b"#if X\n#else\ny[0]++;\n#endif\n", True, True),
        (b"#if X\n# pragma omp target update to(n)\n#endif\n", True, False),
    ],
)
def test_what_counts_as_another_builds_code(code, has_other_code, has_other_use):
    before = b"#ifdef WHOLE\nvoid f(void) {\n"
    data = before + code + b"\n}\n#endif\n#if Y\nint other;\n#endif\n"
    within, macros = (len(before) - 2, len(before + code) + 2), varying_macros([HEADER, data])
    assert varies(data, within, macros) == has_other_code
    assert has_varying_use(data, within, "y", within[0], macros) == has_other_use
