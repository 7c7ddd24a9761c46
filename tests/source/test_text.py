from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st

from omp_lsp.source.text import BOM, Encoding, Text, decode, encode

PIECES = [b"a", b" ", b"\t", b"\n", b"\r\n", b"\r", b"\f", b"\xe9", *map(str.encode, "é€😀\u2028")]
contents = st.builds(
    lambda mark, pieces: mark + b"".join(pieces),
    st.sampled_from([b"", BOM]),
    st.lists(st.sampled_from(PIECES), max_size=20),
)


@given(st.binary(max_size=40))
def test_any_bytes_survive_decoding(data):
    assert encode(decode(data)) == data


@given(contents)
def test_lines_end_where_clang_ends_them(data):
    text = Text(data)
    expected = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n").split(b"\n")
    assert [text.line(n) for n in range(1, text.line_count + 1)] == expected


@given(contents)
def test_offsets_and_positions_agree(data):
    text = Text(data)
    for offset in range(len(data) + 1):
        if data[max(offset - 1, 0) : offset + 1] != b"\r\n" or offset == 0:
            assert text.offsets(text.span(Path("/a.c"), offset, len(data))) == (offset, len(data))


@given(contents, st.integers(-3, 30), st.integers(-3, 90))
def test_a_position_outside_moves_inside(data, line, column):
    assert 0 <= Text(data).offset(line, column) <= len(data)


@given(st.text("a \té€😀", max_size=12), st.sampled_from([b"", BOM]))
def test_editor_columns_count_as_the_encodings_do(line, mark):
    text = Text(mark + line.encode() + b"\r\nnext")
    for count in range(len(line) + 1):
        before = line[:count]
        column = len(mark) + len(before.encode()) + 1
        for encoding, units in [
            (Encoding.UTF8, len(before.encode())),
            (Encoding.UTF16, len(before.encode("utf-16-le")) // 2),
            (Encoding.UTF32, count),
        ]:
            assert text.to_units(1, column, encoding) == units
            assert text.from_units(1, units, encoding) == column
