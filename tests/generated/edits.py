"""Reads from a fix's edits which promises it makes about which functions."""

import re

from tests.generated.truth import Promise

_FUNCTION_HEAD = re.compile(r"\b(?:double|Histogram) (\w+)\(double x, .*data\)")


def promises_made(files, fix):
    """The (function, promise) pairs that `fix`, from a JSON report, adds to `files`."""
    made = set()
    for name in {edit["file"] for edit in fix["edits"]}:
        edits = [edit for edit in fix["edits"] if edit["file"] == name]
        made |= set(_promises_in(_edited(files[name], edits)))
    return made


def promises_named(text):
    return {each for each in Promise if re.search(rf"{each.value}\b", text, re.IGNORECASE)}


def _edited(text, edits):
    starts = [0, *(newline.end() for newline in re.finditer("\n", text))]
    in_order = sorted(edits, key=lambda edit: (edit["line"], edit["column"]))
    for edit in reversed(in_order):
        start = starts[edit["line"] - 1] + edit["column"] - 1
        end = starts[edit["end_line"] - 1] + edit["end_column"] - 1
        text = text[:start] + edit["text"] + text[end:]
    return text


def _promises_in(text):
    blocks, attributes = [], set()
    for line in text.split("\n"):
        if "begin assumes" in line:
            blocks.append(promises_named(line))
        elif "end assumes" in line:
            blocks.pop()
        elif not line.startswith("#"):
            attributes |= promises_named(line)
            if head := _FUNCTION_HEAD.search(line):
                yield from ((head[1], promise) for promise in attributes.union(*blocks))
                attributes = set()
