from hypothesis import given
from hypothesis import strategies as st

from omp_lsp.source.lexing.prologue import prologue

PIECES = [
    b'#include "a.h"',
    b"# include <b> // c",
    b"#define X \\\n 1",
    b"#if X",
    b"#else",
    b"#endif",
]
PIECES += [b"/* #include <c>\n*/", b"", b"int x;", b"#pragma omp declare target", b"#include NAME"]
PIECES += [b'#if __has_include("a.h")']
STOPS = (b"int", b"#pragma", b"#include NAME", b"#if __has")


@given(
    st.lists(st.sampled_from(PIECES), max_size=12), st.sampled_from([b"\n", b"\r\n"]), st.booleans()
)
def test_a_prologue_ends_only_after_an_include_with_no_if_open(pieces, newline, marked):
    data = b"\xef\xbb\xbf" * marked + newline.join(pieces) + newline
    expected, depth, includes = [], 0, False
    for count, piece in enumerate(pieces, 1):
        depth += piece.startswith(b"#if") - (piece == b"#endif")
        if piece.startswith(STOPS) or depth < 0:
            break
        includes |= b"include" in piece[:10] and piece.startswith(b"#")
        if includes and not depth:
            expected.append(3 * marked + len(newline.join(pieces[:count]).removesuffix(b" // c")))
            includes = False
    assert [line.end for line in prologue(data) if line.can_end] == expected
