"""Describes what the package exports, as data that a later release can be held against.

Run with a release's `omp_lsp` first on the path, it prints that release's record.
"""

import dataclasses
import enum
import inspect
import json
from importlib import import_module

MODULES = ("model", "engine", "project", "cli", "server", "rules.catalog")
ONLY = {
    "Analysis": ("snapshot", "report", "files", "text"),
    "Rule": ("code", "title", "severity", "text", "page", "url"),
}
"""The classes that callers only read, each with the members that are for them."""
_SPECIAL = ("__init__", "__enter__", "__exit__")


def exports() -> dict[str, object]:
    """By dotted name: the parameters of what is called, the value of a constant, or its kind."""
    found: dict[str, object] = {}
    for part in MODULES:
        module = import_module(f"omp_lsp.{part}")
        for name in module.__all__:
            value = getattr(module, name)
            if inspect.isclass(value):
                found |= {f"{part}.{name}.{key}": each for key, each in _members(value).items()}
            elif name == "RULES":
                found |= {f"{part}.RULES[{code}]": rule.code for code, rule in value.items()}
            else:
                found[f"{part}.{name}"] = _parameters(value) if callable(value) else repr(value)
    return found


def _members(kind: type) -> dict[str, object]:
    found: dict[str, object] = {}
    for owner in reversed(kind.__mro__):
        if not owner.__module__.startswith("omp_lsp"):
            found[f"is {owner.__name__}"] = "base"
            continue
        for name in vars(owner):
            if name in _SPECIAL or not name.startswith("_"):
                member = getattr(kind, name)
                is_ours = inspect.isfunction(member) or inspect.ismethod(member)
                found[name] = _parameters(member) if is_ours else "attribute"
    if dataclasses.is_dataclass(kind):
        found |= {field.name: "attribute" for field in dataclasses.fields(kind)}
    if issubclass(kind, enum.Enum):
        found |= {member.name: repr(member.value) for member in kind}
    only = ONLY.get(kind.__name__)
    return {name: each for name, each in found.items() if only is None or name in only}


def _parameters(function: object) -> list[str]:
    """As they are written, without annotations. A keyword-only one starts with `*, `."""
    return [
        "*, " * (each.kind is each.KEYWORD_ONLY) + str(each.replace(annotation=each.empty))
        for each in inspect.signature(function).parameters.values()
    ]


if __name__ == "__main__":
    lines = (f" {json.dumps(name)}: {json.dumps(each)}" for name, each in sorted(exports().items()))
    print("{\n" + ",\n".join(lines) + "\n}")
