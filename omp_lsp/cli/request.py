"""Turns parsed arguments into what the engine takes."""

import os
from argparse import Namespace
from dataclasses import replace
from pathlib import Path

from omp_lsp.cli.codes import known_code
from omp_lsp.disk.paths import absolute
from omp_lsp.model import Settings, Snapshot, UserError
from omp_lsp.project import load_settings

_SETTINGS = (
    *("compiler", "arch", "flags", "jobs", "no_cache", "timeout", "database", "trust_project"),
    *("out", "format", "fail_on", "select", "ignore", "baseline", "unsafe_fixes"),
)


def working_folder() -> Path:
    """The top of the disk stands in for a folder that is gone, which `snapshot` refuses."""
    try:
        return Path.cwd()
    except OSError:
        return Path(os.sep)


def snapshot(arguments: Namespace) -> Snapshot:
    try:
        root = Path.cwd()
    except OSError as error:
        raise UserError("The working folder no longer exists. Change to one that does.") from error
    named = getattr(arguments, "paths", ())
    paths = tuple(dict.fromkeys(Path(absolute(name, root)) for name in named))
    return Snapshot(paths or (root,), root, _settings(arguments, root, paths))


def _settings(arguments: Namespace, root: Path, paths: tuple[Path, ...]) -> Settings:
    overrides = {name: getattr(arguments, name, None) for name in _SETTINGS}
    # The settings are those of the project that is checked, wherever the command is run.
    start = Path(os.path.commonpath(paths)) if paths else root
    while not os.path.isdir(start):
        start = start.parent
    return load_settings(start, overrides, "the command line", base=root)


def with_known_codes(asked: Snapshot) -> Snapshot:
    """Spells each code as its rule does, and refuses one that has no rule."""
    select = tuple(known_code(word, " to select") for word in asked.settings.select)
    ignore = tuple(known_code(word, " to ignore") for word in asked.settings.ignore)
    return replace(asked, settings=replace(asked.settings, select=select, ignore=ignore))
