"""Turns parsed arguments into what the engine takes."""

import os
from argparse import Namespace
from dataclasses import fields
from pathlib import Path

from omp_lsp.cli.codes import known_code
from omp_lsp.disk.paths import absolute, ancestors
from omp_lsp.model import Settings, Snapshot, UserError
from omp_lsp.project import load_settings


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
    paths = tuple(dict.fromkeys(Path(absolute(name, root)) for name in arguments.paths)) or (root,)
    names = (field.name for field in fields(Settings))
    overrides = {name: getattr(arguments, name) for name in names if hasattr(arguments, name)}
    # The settings are those of the project that is checked, wherever the command is run.
    start = Path(next(filter(os.path.isdir, ancestors(os.path.commonpath(paths)))))
    return Snapshot(paths, root, load_settings(start, overrides, "the command line", base=root))


def refuse_unknown_codes(settings: Settings) -> None:
    for codes, purpose in ((settings.select, " to select"), (settings.ignore, " to ignore")):
        for code in codes:
            known_code(code, purpose)
