import re
from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st
from lsprotocol import types

from omp_lsp.model import Span
from omp_lsp.server.files.documents import Documents
from omp_lsp.server.protocol.convert import Converter
from omp_lsp.source.editing.line_map import LineMap
from omp_lsp.source.text import BOM, Encoding, Text

PATH = Path("/nowhere/a.c")
CODECS = {"utf-8": ("utf-8", 1), "utf-16": ("utf-16-le", 2), "utf-32": ("utf-32-le", 4)}
texts = st.text("ab é€😀\f\u2028\n", max_size=30)
lines = st.lists(st.sampled_from([b"a", b"b", b"c", b"}", b""]), max_size=12)
marks = st.sampled_from([b"", BOM])


def position_after(text, encoding):
    codec, size = CODECS[encoding]
    *above, last = re.split("\n", text)
    return types.Position(len(above), len(last.encode(codec)) // size)


def converter(documents, encoding):
    convert = Converter(documents, lambda _code: None)
    convert.encoding = encoding
    return convert


def point_at(data, offset):
    return Span.point(PATH, *Text(data).position(offset))


@given(marks, texts, texts, st.sampled_from(Encoding))
def test_a_buffer_position_is_the_clients_and_comes_back(mark, before, after, encoding):
    before = mark.decode() + "x" + before
    documents = Documents()
    document = documents.open(PATH.as_uri(), "c", 1, before + after)
    span = point_at(document.data, len(before.encode()))
    convert = converter(documents, encoding)
    position = convert.range(document, span).start
    assert position == position_after(before, encoding)
    assert convert.point(document, position) == (span.line, span.column)


@given(
    st.sampled_from(["utf-8", "utf-8-sig", "latin-1"]),
    st.text("ab é\n", max_size=20),
    st.sampled_from(Encoding),
)
def test_a_disk_position_is_where_an_editor_would_find_it(codec, before, encoding):
    data = before.encode(codec)
    location = converter(Documents(), encoding).location(point_at(data, len(data)), data + b"x")
    assert location.range.start == position_after(before, encoding)


@given(marks, lines, marks, lines, st.sampled_from([b"\n", b"\r\n"]))
def test_a_moved_span_covers_the_same_text_and_keeps_its_order(mark, old, new_mark, new, end):
    before, after = Text(mark + b"\n".join(old)), Text(new_mark + end.join(new))
    moves = LineMap(before.data, after.data)
    places = []
    for number, line in enumerate(old, 1):
        column = 1 + len(mark) * (number == 1)
        if span := moves.span(Span(PATH, number, column, number, column + len(line))):
            assert after.data[slice(*after.offsets(span))] == line
            places.append(span.line)
    assert places == sorted(set(places))


def test_lines_between_two_edits_are_found_and_an_edited_one_is_not():
    moves = LineMap(b"a\nb\nc\nd\n", b"new\nA\nb\nc\nnew\nd\n")
    assert [moves.line(number) for number in range(1, 5)] == [None, 3, 4, 6]
