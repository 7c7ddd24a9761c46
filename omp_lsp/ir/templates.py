"""Which types and functions a demangled name is instantiated with."""

import functools
import re

from omp_lsp.ir import names
from omp_lsp.model.patterns import lazy

_TOKEN = lazy(
    r"(?P<word>\{[^{}#]*#\d+\}|operator(?:\(\)|\[\]|<=>|<<=?|>>=?|->\*?|[<>]=?)|[\w$~]+)"
    r"|::|&\(|[<>(),]"
)
_NOISE = lazy(r"\[abi:\w+\]|\(anonymous namespace\)::|(?<=\))(?: const| volatile| &+)+")


def bare_name(function: str) -> str:
    """A function's scopes and name, in the form that `template_arguments` gives."""
    return _names(function)[0]


def template_arguments(function: str) -> frozenset[str]:
    """All that stands, at any depth, in the template arguments of a function and of its scopes.

    Each is a qualified name with no arguments or parameters, such as `scale::$_0`.
    """
    return _names(function)[1]


@functools.lru_cache(maxsize=1 << 12)
def _names(function: str) -> tuple[str, frozenset[str]]:
    found: set[str] = set()
    # The name that is being read inside each open bracket, and whether it is among parameters.
    levels = [("", False)]
    for token in _TOKEN.finditer(_NOISE.sub("", names.plain(function))):
        name, is_parameter = levels[-1]
        if token[0] in ("<", "(", "&("):
            levels.append(("", is_parameter or token[0] == "("))
        elif token[0] == "::" or (token["word"] and name.endswith("::")):
            levels[-1] = name + re.sub(r"(?<=\{lambda).*(?=#)", "", token[0]), is_parameter
        else:
            if len(levels) > 1 and name and not is_parameter:
                found.add(name)
            levels[-1] = token["word"] or "", is_parameter
            if token[0] in (">", ")") and len(levels) > 1:
                levels.pop()
    return levels[0][0], frozenset(found)
