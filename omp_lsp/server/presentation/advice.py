"""Advice names a command-line option. In an editor it must name the setting that stands for it."""

import re

from omp_lsp.project.config.values import READERS

_OPTION = re.compile(r"(?P<verb>\bpass )?`(?:--(?P<name>[a-z-]+)|-p)(?: (?P<value>[^`]+))?`")
_BOTH_WAYS = re.compile(r"(pass `--([a-z-]+)`) or set `\2` in your editor")


def for_editor(message: str, prefix: str) -> str:
    """`prefix` is what the editor's own names of the settings start with, such as `ompLsp.`."""

    def setting(option: re.Match[str]) -> str:
        name = option["name"] or "database"
        if name not in READERS:
            return option[0]
        if prefix:
            name = prefix + re.sub(r"-(\w)", lambda letter: letter[1].upper(), name)
        spoken = f"`{name}`" if prefix else f"the `{name}` setting"
        if option["verb"]:
            return (
                f"set {spoken} to `{option['value']}`" if option["value"] else f"turn on {spoken}"
            )
        return f"{spoken} set to `{option['value']}`" if option["value"] else spoken

    return _OPTION.sub(setting, _BOTH_WAYS.sub(r"\1", message)) if "`-" in message else message
