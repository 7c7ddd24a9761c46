"""Statements together with their truth, and the random source that they are drawn from."""

import itertools
import random
import textwrap
from dataclasses import dataclass, replace
from string import Template

from tests.generated.truth import Truth


@dataclass(frozen=True)
class Snippet:
    """Statements that may use `x` and `data`. Until drawn, `$n` stands for a number that makes
    names unique, and `$k` for a small constant."""

    truth: Truth
    code: str
    above: str = ""
    """Declarations that the code needs at file scope."""
    headers: tuple[str, ...] = ()
    cpp_only: bool = False

    def __add__(self, other):
        return Snippet(
            self.truth | other.truth,
            lines(self.code, other.code),
            lines(self.above, other.above),
            self.headers + other.headers,
        )

    def around(self, inner):
        """This snippet with `inner` in the place of `$body`."""
        (name,) = self.truth.ingredients
        return Snippet(
            inner.truth.through(name) | self.truth,
            self.code.replace("$body", inner.code),
            lines(inner.above, self.above.replace("$body", inner.code)),
            self.headers + inner.headers,
        )


class Dice(random.Random):
    """The random choices for one program, which is all C or all C++."""

    def __init__(self, seed):
        super().__init__(seed)
        self.cpp = self.chance(0.4)
        self.numbers = itertools.count(1)

    def chance(self, probability):
        return self.random() < probability

    def draw(self, snippets):
        """One of the snippets that the language allows, with `$n` and `$k` filled in."""
        snippet = self.choice([each for each in snippets if self.cpp or not each.cpp_only])
        values = {"n": next(self.numbers), "k": self.randint(2, 9)}
        code, above = (
            Template(textwrap.dedent(text).strip()).safe_substitute(values)
            for text in (snippet.code, snippet.above)
        )
        return replace(snippet, code=code, above=above)


def lines(*texts):
    return "\n".join(text for text in texts if text)


def indented(text):
    """C text with each line indented by its depth in braces."""
    depth, result = 0, []
    for line in map(str.strip, text.split("\n")):
        level = 0 if line.startswith("#") or not line else depth - line.startswith("}")
        result.append("  " * level + line)
        depth += line.count("{") - line.count("}")
    return "\n".join(result) + "\n"
