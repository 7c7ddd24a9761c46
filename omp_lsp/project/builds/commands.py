"""The compiler commands in a database entry, and the files that each is given."""

import os
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from omp_lsp.project.arguments.flags import names_language
from omp_lsp.project.arguments.options import Option
from omp_lsp.project.builds.compilers import SEPARATORS, compiler_index, split_compiler
from omp_lsp.project.builds.database import DatabaseEntry
from omp_lsp.project.scanning.files import FileView


class Command(NamedTuple):
    directory: str
    program: str
    arguments: list[str]


class InputFile(NamedTuple):
    path: str
    """Absolute, with its links not yet resolved."""
    language: str | None
    """The value of the `-x` that is in force for it."""


def commands_of(entry: DatabaseEntry, view: FileView) -> list[Command]:
    """An entry's commands, at least one. It may join several with `&&` or `;`, and `cd` between."""
    directory = view.resolve_folder(entry.directory)
    known, others = [], []
    for is_separator, group in groupby(entry.words, SEPARATORS.__contains__):
        words = list(group)
        if is_separator or words[0] in ("echo", "printf"):
            continue
        if words[0] == "cd":
            directory = moved(directory, words[-1], view)
        elif compiler_index(words) is not None:
            known.append(Command(directory, *split_compiler(words)))
        else:
            others.append(Command(directory, *split_compiler(words)))
    return known or others[:1] or [Command(directory, *split_compiler(entry.words))]


def moved(directory: str, target: str, view: FileView) -> str:
    """The folder after a `cd`. Some tools record the `cd`, and also the folder that it led to."""
    folder = view.resolve_folder(os.path.join(directory, target))
    return folder if view.is_folder(folder) else directory


def inputs_of(options: Sequence[Option], directory: str) -> Iterator[InputFile]:
    """Every word that is no option: sources, but also objects and the values of unknown options."""
    language = None
    for option in options:
        if names_language(option):
            language = None if option.value == "none" else option.value
        elif not option.name and option.value not in ("", "-"):
            yield InputFile(os.path.join(directory, option.value), language)
