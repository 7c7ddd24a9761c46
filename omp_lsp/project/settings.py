"""`.omp-lsp.toml`, with the command line or the editor's options laid over it."""

import os
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from omp_lsp.model import Settings, UserError
from omp_lsp.project.files import within
from omp_lsp.project.setting_values import READERS, BadValue, nearest, strings
from omp_lsp.project.toml_file import TomlFile, read_toml

SETTINGS_NAME = ".omp-lsp.toml"


def load_settings(
    start: Path, overrides: Mapping[str, object], origin: str, base: Path | None = None
) -> Settings:
    """The nearest `.omp-lsp.toml` from `start` upwards, under the user's own `overrides`.

    Relative paths in `overrides` start from `base`, and `origin` names them in errors.
    """
    start = Path(os.path.realpath(start))
    folder = start if os.path.isdir(start) else start.parent
    base = Path(os.path.realpath(base)) if base else folder
    given = _read(overrides, base, origin, lambda _key, message: UserError(message))
    path = find_settings(folder)
    trusted = given.get("trust_project") or _user_trusts(path.parent if path else folder)
    stored = _read_file(read_toml(path)) if path else {}
    flags = stored.get("flags", ()) + given.get("flags", ())
    return Settings(**{**stored, **given, "flags": flags, "trust_project": trusted})


def find_settings(folder: Path) -> Path | None:
    candidates = (parent / SETTINGS_NAME for parent in (folder, *folder.parents))
    return next(filter(os.path.exists, candidates), None)


def _name(key: object) -> str:
    """The flag's name for `fail-on`, `fail_on` or `failOn`."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])|_", "-", str(key)).lower()


def _read(
    values: Mapping[str, object], base: Path, origin: str, error: Callable[[str, str], UserError]
) -> dict[str, Any]:
    """The values by the names of the fields of `Settings`."""
    fields = {}
    for key, value in values.items():
        name = _name(key)
        if name not in READERS:
            raise error(key, f"unknown setting `{key}` in {origin}; {nearest(name, READERS)}")
        # Editors send an empty value for an option that the user left alone.
        if value in (None, "", [], (), {}):
            continue
        try:
            fields[name.replace("-", "_")] = READERS[name](value, base)
        except BadValue as bad:
            raise error(key, f"`{key}` in {origin} {bad}") from None
    return fields


def _read_file(file: TomlFile) -> dict[str, Any]:
    return _read(file.values, file.path.parent, f"`{SETTINGS_NAME}`", file.error)


def _user_trusts(project: Path) -> bool:
    from platformdirs import user_config_dir

    path = Path(user_config_dir("omp-lsp"), "config.toml")
    if not os.path.exists(path):
        return False
    file = read_toml(path)
    for key in file.values.keys() - {"trusted"}:
        raise file.error(key, f"unknown setting `{key}` in `{path}`; it holds only `trusted`")
    try:
        folders = [os.path.expanduser(item) for item in strings(file.values.get("trusted", ()))]
        if not all(map(os.path.isabs, folders)):
            raise BadValue("must list absolute paths")
    except BadValue as bad:
        raise file.error("trusted", f"`trusted` in `{path}` {bad}") from None
    return any(within(str(project), os.path.realpath(folder)) for folder in folders)
