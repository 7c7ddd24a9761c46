"""Advice names a command-line option. In an editor it must name the setting that stands for it."""

import re

from omp_lsp.model.patterns import lazy
from omp_lsp.project.config.values import READERS

_OPTION = lazy(r"(?P<verb>\bpass )?`(?:--(?P<name>[a-z-]+)|-p)(?: (?P<value>[^`]+))?`")
_FLAGS = lazy(r"`-- (-[^`]+)`")
_BOTH_WAYS = lazy(r"(pass `--([a-z-]+)`) or set `\2` in your editor")


def for_editor(message: str, prefix: str) -> str:
    """`prefix` is what the editor's own names of the settings start with, such as `ompLsp.`."""

    def setting(option: re.Match[str]) -> str:
        name, value = option["name"] or "database", option["value"]
        if name not in READERS:
            return option[0]
        spoken = _spoken(name, prefix)
        if option["verb"]:
            return f"set {spoken} to `{value}`" if value else f"turn on {spoken}"
        return f"{spoken} set to `{value}`" if value else spoken

    if "`-" not in message:
        return message
    message = _FLAGS.sub(lambda flags: f"`{flags[1]}` in {_spoken('flags', prefix)}", message)
    return _OPTION.sub(setting, _BOTH_WAYS.sub(r"\1", message))


def _spoken(name: str, prefix: str) -> str:
    if not prefix:
        return f"the `{name}` setting"
    return "`" + prefix + re.sub(r"-(\w)", lambda letter: letter[1].upper(), name) + "`"
