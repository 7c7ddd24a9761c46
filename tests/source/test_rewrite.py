import os
from pathlib import Path

import pytest
from hypothesis import given

from omp_lsp.disk.writing import write_sources
from omp_lsp.model import Edit, Span, UserError
from omp_lsp.source.editing.rewrite import apply_edits, diff_edits
from omp_lsp.source.text import Text, decode
from tests.source.test_text import contents

PATH = Path("/a.c")


def edit(start, end, text):
    return Edit(Span(PATH, 1, start, 1, end), text)


def test_insertions_keep_their_order_and_twins_count_once():
    edits = [edit(2, 3, "B"), edit(2, 2, "z"), edit(2, 2, "a"), edit(2, 2, "z")]
    assert apply_edits(b"abc", edits) == b"azaBc"


@pytest.mark.parametrize("other", [edit(2, 4, ""), edit(2, 2, "x"), edit(1, 3, "y")])
def test_overlapping_edits_are_refused(other):
    with pytest.raises(ValueError, match="overlap"):
        apply_edits(b"abc", [edit(1, 3, "x"), other])


@given(contents, contents)
def test_a_diff_gives_the_new_text_and_splits_no_character(old, new):
    edits = diff_edits(PATH, old, new)
    assert apply_edits(old, edits) == new
    for offset in (offset for each in edits for offset in Text(old).offsets(each.span)):
        assert decode(old[:offset]) + decode(old[offset:]) == decode(old)


def test_a_diff_is_small():
    old = b"int a;\n" * 500 + b"void f(int);\n" + b"int b;\n" * 500
    edits = diff_edits(PATH, old, old.replace(b"void", b"static void"))
    assert edits == (Edit(Span.point(PATH, 501, 1), "static "),)


def test_a_write_keeps_the_mode_and_the_link(tmp_path):
    real, link = tmp_path / "real.c", tmp_path / "link.c"
    real.write_bytes(b"old")
    real.chmod(0o750)
    link.symlink_to(real)
    write_sources({link: (b"old", b"new\xe9\r\n")})
    assert link.is_symlink()
    assert (real.read_bytes(), real.stat().st_mode & 0o777) == (b"new\xe9\r\n", 0o750)
    assert sorted(os.listdir(tmp_path)) == ["link.c", "real.c"]


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda path: path.write_bytes(b"edited"), "has changed"),
        (Path.unlink, "has changed"),
        (lambda path: path.chmod(0o444), "read-only"),
    ],
)
def test_one_bad_file_stops_every_write(tmp_path, monkeypatch, spoil, message):
    if os.geteuid() == 0:
        # Root may write anything, so it is asked as the file's owner would be.
        monkeypatch.setattr(os, "access", lambda path, _: bool(os.stat(path).st_mode & 0o200))
    good, bad = tmp_path / "good.c", tmp_path / "bad.c"
    good.write_bytes(b"old")
    bad.write_bytes(b"old")
    spoil(bad)
    with pytest.raises(UserError, match=rf"bad\.c .*{message}"):
        write_sources({good: (b"old", b"new"), bad: (b"old", b"new")})
    assert good.read_bytes() == b"old"
    assert set(os.listdir(tmp_path)) <= {"good.c", "bad.c"}


def test_a_failed_rename_undoes_those_before_it(tmp_path, monkeypatch):
    paths = [tmp_path / "a.c", tmp_path / "b.c"]
    for path in paths:
        path.write_bytes(b"old")
    replace = Path.replace

    def failing(self, target):
        if target.name == "b.c":
            raise OSError(16, "Device or resource busy")
        return replace(self, target)

    monkeypatch.setattr(Path, "replace", failing)
    with pytest.raises(UserError, match="busy"):
        write_sources(dict.fromkeys(paths, (b"old", b"new")))
    assert [path.read_bytes() for path in sorted(tmp_path.iterdir())] == [b"old", b"old"]
