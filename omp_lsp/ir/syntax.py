"""The small pieces of LLVM's text form: names, lists, attribute groups and debug locations."""

import os
import re
from typing import NamedTuple

from omp_lsp.ir.summary import Frame, Frames
from omp_lsp.model.patterns import lazy

NAME = r'(?:"[^"]*"|[-\w$.]+)'
VALUE = lazy(rf"[%@]{NAME}")
SYMBOL = lazy(rf"@({NAME})")
LABEL = lazy(rf"label %({NAME})")
CALLEE = lazy(rf"([%@]{NAME})\(")
LINE = lazy(
    rf"^(?:({NAME}):|  (?:(%{NAME}) = )?(?:(?:must|no)?tail )?([a-z_]+) ?"
    r"((?:(?:inbounds|nuw|nsw|nusw|nneg|exact|disjoint|samesign|volatile|atomic|weak|fast|contract"
    r"|nnan|ninf|nsz|arcp|afn|reassoc) )*)(.*(?:\n(?:   |  \]).*)*))",
    re.M,
)
"""A block's label, or else an instruction's result, opcode, flags and operands."""
_LOCATION = lazy(r"!dbg (!\d+)")
_PUNCTUATION = lazy(r'"[^"]*"|[()\[\]{}<>,]')
_ESCAPE = lazy(rb"\\([0-9A-Fa-f]{2}|\\)")
_FIELD = lazy(r'(\w+): ("[^"]*"|[^,)]+)')
_NODE = lazy(r"^(!\d+) = (?:distinct )?!DI(Location|Subprogram|LexicalBlock\w*|File)\((.*)", re.M)


def unquote(name: str) -> str:
    if not name.startswith('"'):
        return name
    if "\\" not in name:
        return name[1:-1]
    raw = os.fsencode(name[1:-1])
    return os.fsdecode(
        _ESCAPE.sub(lambda m: b"\\" if m[1] == b"\\" else bytes([int(m[1], 16)]), raw)
    )


def split_list(text: str, start: int = 0) -> tuple[list[str], int]:
    """The comma-separated items from `start` to the bracket that closes them, and its offset."""
    items, depth, end = [], 0, len(text)
    for token in _PUNCTUATION.finditer(text, start):
        mark = token[0]
        if mark in "([{<":
            depth += 1
        elif mark in ")]}>":
            depth -= 1
            if depth < 0:
                end = token.start()
                break
        elif mark == "," and not depth:
            items.append(text[start : token.start()].strip())
            start = token.end()
    if last := text[start:end].strip():
        items.append(last)
    return items, end


def location_in(text: str) -> str:
    """The node of an instruction's or a function's debug location. Empty if it has none."""
    found = _LOCATION.search(text)
    return found[1] if found else ""


class Attributes(NamedTuple):
    assumptions: frozenset[str] = frozenset()
    writes_memory: bool = True


def attribute_groups(text: str) -> dict[str, Attributes]:
    groups = {}
    for name, body in re.findall(r"^attributes (#\d+) = \{(.*)\}", text, re.M):
        assumed = re.search(r'"llvm\.assume"=("[^"]*")', body)
        memory = re.search(r" memory\(([^)]*)\)", body)
        groups[name] = Attributes(
            frozenset(filter(None, unquote(assumed[1]).split(","))) if assumed else frozenset(),
            not memory or "write" in memory[1],
        )
    return groups


class Locations:
    """Debug locations, decoded on demand."""

    def __init__(self, text: str) -> None:
        self._nodes = {name: (kind, body) for name, kind, body in _NODE.findall(text)}
        self._frames: dict[str, Frames] = {}
        self._scopes: dict[str, Frame] = {}

    def frames(self, node: str) -> Frames:
        if node not in self._frames:
            frames, at = [], node
            while at in self._nodes:
                fields = self._fields(at)
                scope = self.scope(fields["scope"])
                line, column = int(fields.get("line", 0)), int(fields.get("column", 0))
                frames.append(Frame(scope.file, line, column, scope.function, scope.line))
                at = fields.get("inlinedAt", "")
            self._frames[node] = tuple(frames)
        return self._frames[node]

    def frames_in(self, line: str) -> Frames:
        return self.frames(location_in(line))

    def scope(self, node: str) -> Frame:
        """The scope's file, with the name and line of the function around it."""
        if node not in self._scopes:
            at, fields = node, self._fields(node)
            file = self._fields(fields.get("file", ""))
            while at in self._nodes and self._nodes[at][0] != "Subprogram":
                at = self._fields(at).get("scope", "")
            function = self._fields(at)
            path = os.path.join(
                *(unquote(file.get(part, "")) for part in ("directory", "filename"))
            )
            name = unquote(function.get("name", "")).partition("[")[0]
            line = int(function.get("line", 0))
            self._scopes[node] = Frame(path, line, 0, name, line)
        return self._scopes[node]

    def _fields(self, node: str) -> dict[str, str]:
        return dict(_FIELD.findall(self._nodes[node][1])) if node in self._nodes else {}
