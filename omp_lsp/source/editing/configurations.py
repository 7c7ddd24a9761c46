"""The other builds of some code: the macros whose `#if`s can change it, and the text under each.

A configuration is made by rewriting the conditions, so it works whether a macro comes from the
command line, from a header or from the compiler.
"""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import product
from pathlib import Path
from typing import NamedTuple

from omp_lsp.model.patterns import lazy
from omp_lsp.source.editing.rewrite import Change, splice
from omp_lsp.source.lexing.lexer import IDENTIFIER, Directive, Range, closing, lex, line_end
from omp_lsp.source.lexing.masking import Conditional, conditionals, mask
from omp_lsp.source.text import BOM, decode

Values = dict[bytes, frozenset[int | None]]
"""For each macro, the values that its conditions can tell apart. None is undefined."""
Configuration = Mapping[bytes, int | None]

_TEST = lazy(
    rb"\bdefined\s*(?:\(\s*(?P<in_brackets>%(id)s)\s*\)|(?P<bare>%(id)s))"
    rb"|(?<![\w.])(?P<value>%(id)s(?:\s*\((?:[^()]|\([^()]*\))*\))?)" % {b"id": IDENTIFIER}
)
_OPERATORS = (b"true", b"false", b"and", b"or", b"not")
_OF_THE_COMPILER = lazy(
    rb"_(OPENMP|OPENACC|MSC|WIN)"
    rb"|__(cplusplus|clang|GNUC|has_|STDC|cpp_|INTEL|NVC|PGI|CUDA|HIP|SYCL|APPLE)"
)
_ONLY_SPECIFIERS = lazy(rb"(?:\s|inline|static|restrict|__attribute__\s*\(.*\)|__\w+)*+")
_DEFINE = lazy(rb"\s*(%s)(.*)" % IDENTIFIER, re.DOTALL)
_DECLARED = lazy(
    rb"(?:\b(?!(?:return|else|case|do)\b)\w+[\s*&]+|>\s*|\}\s*)(%s)\s*(?:=(?!=)|[;,\[({):])"
    % IDENTIFIER
)
_ENUM = lazy(rb"\benum\b[^{;]*\{([^}]*)")
_CONSTANT = lazy(rb"\b(?:const|constexpr|using)\b[^;(){}=]*?(%s)\s*=([^;]*)" % IDENTIFIER)
_STATEMENT_PART = lazy(rb"[(\[{;]")
_CONTINUES = lazy(rb"\s*(?:[,{]|else\b|catch\b)")


class Subject(NamedTuple):
    """The code whose other builds are wanted."""

    bodies: Mapping[Path, Collection[Range]]
    functions: frozenset[bytes]
    variables: frozenset[bytes]
    """The globals that it uses."""


def statement_at(data: bytes, offset: int) -> Range:
    """From a line's start to the end of the function or the statement that begins on it."""
    code, end = mask(data).plain, offset
    least = line_end(code, offset)
    while part := _STATEMENT_PART.search(code, end):
        end = part.end() if part[0] == b";" else closing(code, part.start())
        is_whole = part[0] in b";{" and not _CONTINUES.match(code, end)
        if is_whole and not code[end:least].strip():
            return offset, end
    return offset, len(code)


def deciding_macros(files: Mapping[Path, bytes], subject: Subject) -> Values:
    """The macros of each `#if` that stands in the code, or that defines something that it uses."""
    words = _words_used(files, subject)
    found: dict[bytes, set[int | None]] = {}
    for path, data in files.items():
        bodies = subject.bodies.get(path, ())
        for conditional in conditionals(lex(data).directives):
            inside = _stands_in(conditional, bodies)
            if default := _default_of(data, conditional):
                if default[1] in words and (switch := _as_a_switch(default, files.values())):
                    found.setdefault(default[1], set()).update(switch)
                continue
            branches = (each for each in conditional.branches if not _holds(each, bodies))
            if any(_matters(data, each, inside, words, subject) for each in branches):
                for name, values in _tested(data, conditional):
                    if inside or not _OF_THE_COMPILER.match(name):
                        found.setdefault(name, set()).update(values)
    if b"assert" in words:
        found.setdefault(b"NDEBUG", set()).add(None)
    return {name: frozenset(values) for name, values in found.items()}


def tested_macros(data: bytes) -> Values:
    """The macros of all a file's `#if`s, but for the compiler's own and those of include guards."""
    found: Values = {}
    for conditional in conditionals(lex(data).directives):
        for name, values in () if _default_of(data, conditional) else _tested(data, conditional):
            if not _OF_THE_COMPILER.match(name):
                found[name] = found.get(name, frozenset()) | values
    return found


def other_defaults(data: bytes) -> Values:
    """For each `#ifndef LEVEL`, `#define LEVEL 2`, `#endif`, some values that a build may give."""
    found: Values = {}
    for conditional in conditionals(lex(data).directives):
        default = _default_of(data, conditional)
        is_value = default and default[2][:1].isspace()
        if default and is_value and not mask(data).plain[slice(*conditional.branches[0])].strip():
            own = int(default[2]) if default[2].strip().isdigit() else None
            found[default[1]] = frozenset({0, (own or 0) + 1} - {own})
    return found


def defined_macros(data: bytes) -> set[bytes]:
    return {name for name, _ in _macros(data, (0, len(data)))}


def expansions(files: Iterable[bytes], text: bytes) -> list[bytes]:
    """The definitions of the macros that a text names, and of those that they name in turn."""
    definitions: dict[bytes, list[bytes]] = {}
    for name, definition in (macro for data in files for macro in _macros(data, (0, len(data)))):
        definitions.setdefault(name, []).append(definition)
    texts = [text]
    for each in texts:
        for name in re.findall(IDENTIFIER, each):
            texts += definitions.pop(name, ())
    return texts[1:]


def combinations(values: Values) -> Iterator[Configuration]:
    names = sorted(values)
    choices = (sorted(values[name], key=lambda value: (value is not None, value)) for name in names)
    return (dict(zip(names, choice, strict=True)) for choice in product(*choices))


def describe(configuration: Configuration) -> str:
    return ", ".join(
        f"`{decode(name)}` undefined" if value is None else f"`{decode(name)}={value}`"
        for name, value in configuration.items()
    )


def configured(data: bytes, configuration: Configuration, bodies: Collection[Range]) -> bytes:
    """A file as that build sees it. The compiler's own macros change in `bodies` alone."""
    changes: list[Change] = []
    for conditional in conditionals(lex(data).directives):
        inside = _stands_in(conditional, bodies)
        own = {n: v for n, v in configuration.items() if inside or not _OF_THE_COMPILER.match(n)}
        if (default := _default_of(data, conditional)) is None:
            changes += (c for line in conditional.lines for c in _rewritten(data, line, own))
        elif default[1] in own and default[2].strip():
            opening = conditional.lines[0]
            changes.append((opening.start, opening.end, b"#undef %s\n#if 1" % default[1]))
            changes.append((*default.span(2), b" %d" % (own[default[1]] or 0)))
    return splice(data, changes)


def with_assertions(data: bytes) -> bytes:
    """`assert` is decided in a system header, which `configured` leaves alone."""
    start = len(BOM) * data.startswith(BOM)
    return data[:start] + b"#undef NDEBUG\n" + data[start:]


def _words_used(files: Mapping[Path, bytes], subject: Subject) -> set[bytes]:
    """The names that the code takes from outside, and those that their definitions use in turn."""
    words: set[bytes] = set()
    for path, ranges in subject.bodies.items():
        for body in (mask(files[path]).live[start:end] for start, end in ranges):
            local = set(_DECLARED.findall(body)) - set(re.findall(rb"(\w+)\s*\(", body))
            words |= set(re.findall(IDENTIFIER, body)) - {w for w in local if not w.isupper()}
    definitions = [
        (name, set(re.findall(IDENTIFIER, text)))
        for data in files.values()
        for name, text in (*_macros(data, (0, len(data))), *_CONSTANT.findall(mask(data).plain))
    ]
    while more := set().union(*(used for name, used in definitions if name in words)) - words:
        words |= more
    return words | subject.functions


def _macros(data: bytes, branch: Range) -> Iterator[tuple[bytes, bytes]]:
    for each in lex(data).directives:
        within = branch[0] <= each.start < branch[1] and each.keyword in (b"define", b"undef")
        if within and (found := _DEFINE.match(mask(data).live, each.rest, each.end)):
            yield found[1], found[2]


def _stands_in(conditional: Conditional, bodies: Iterable[Range]) -> bool:
    return any(start < line.start < end for line in conditional.lines for start, end in bodies)


def _holds(branch: Range, bodies: Iterable[Range]) -> bool:
    """Whether this build compiles the branch, as some of the code is in it."""
    return any(branch[0] <= start and end <= branch[1] for start, end in bodies)


def _matters(data: bytes, branch: Range, inside: bool, words: set[bytes], subject: Subject) -> bool:
    code = mask(data).live[slice(*branch)]
    if inside:
        idle_pragma = rb"#\s*pragma\s+(?!omp(?!\s+(?:begin|end)\s+assumes)).*"
        return bool(re.sub(idle_pragma, b"", code).strip())
    macros = (name for name, text in _macros(data, branch) if not _ONLY_SPECIFIERS.fullmatch(text))
    declared = {*_DECLARED.findall(mask(data).plain[slice(*branch)]), *macros}
    declared.update(word for each in _ENUM.findall(code) for word in re.findall(IDENTIFIER, each))
    named = set(re.findall(IDENTIFIER, code))
    in_kernel = bool(re.search(rb"\bomp\s+target\b", code)) and bool(named & subject.functions)
    return (
        in_kernel
        or not declared.isdisjoint(words)
        or any(_may_write(code, name) for name in named & subject.variables)
        or _includes_one_of_several(data, branch)
    )


def _may_write(code: bytes, name: bytes) -> bool:
    written = rb"\b%(name)s\b[\w.\[\]\s]*(?:[-+|&^*/]?=(?!=)|\+\+|--)|(?:&|\+\+|--)\s*%(name)s\b"
    return re.search(written % {b"name": re.escape(name)}, code) is not None


def _includes_one_of_several(data: bytes, branch: Range) -> bool:
    """Whether the branches of one `#if` include different headers of the user's."""
    conditional = mask(data).around(branch[0])[0][0]
    texts = (data[start:end] for start, end in conditional.branches)
    return sum(bool(re.search(rb'#\s*include\s*"', text)) for text in texts) > 1


def _default_of(data: bytes, conditional: Conditional) -> re.Match[bytes] | None:
    """The definition in an include guard, or in `#ifndef SIZE`, `#define SIZE 8`, `#endif`."""
    lexed, opening = lex(data), conditional.lines[0]
    condition = re.sub(rb"[\s()]", b"", lexed.code[opening.rest : opening.end])
    test = condition if opening.keyword == b"if" else b""
    if opening.keyword == b"ifndef":
        test = b"!defined" + condition
    following = next(each for each in lexed.directives if each.start > opening.start)
    found = _DEFINE.match(lexed.code, following.rest, following.end)
    if following.keyword != b"define" or not found or test != b"!defined" + found[1]:
        return None
    if len(conditional.lines) != 2:
        return None
    code, end = mask(data).plain, conditional.lines[1]
    holds_code = bool(code[following.end : end.start].strip())
    holds_file = not (code[: opening.start].strip() or code[end.end :].strip())
    is_in_block = code.count(b"{", 0, opening.start) > code.count(b"}", 0, opening.start)
    # With code behind it, a definition is a guard only around the file, or around declarations.
    is_guard = holds_file or not (found[2].strip() or is_in_block)
    return found if is_guard or not holds_code else None


def _as_a_switch(default: re.Match[bytes], files: Iterable[bytes]) -> set[int]:
    """The values to try for a default that plain code may test, as `if (LOG_LEVEL >= 2)` does."""
    test = re.compile(rb"\bif\s*\(\s*%s\s*[<>=!]=?\s*([1-9]\d*)" % re.escape(default[1]))
    numbers = {int(number) for data in files for number in test.findall(lex(data).code)}
    near = {number + step for number in numbers for step in (0, 1)}
    return {0, 1, *near} if near or default[2].strip() in (b"0", b"1", b"false", b"true") else set()


def _tests(data: bytes, line: Directive) -> Iterator[tuple[bytes, bool, Range]]:
    """Each macro of a condition, whether only its being defined is asked, and the test's place."""
    for test in _TEST.finditer(lex(data).code, line.rest, line.end):
        name = re.sub(rb"\s", b"", test["in_brackets"] or test["bare"] or test["value"])
        if line.keyword not in (b"else", b"endif") and name not in _OPERATORS:
            yield name, not test["value"] or line.keyword.endswith(b"def"), test.span()


def _tested(data: bytes, conditional: Conditional) -> Iterator[tuple[bytes, set[int | None]]]:
    for line in conditional.lines:
        numbers = re.findall(rb"(?<!\w)([1-9]\d*)[uUlL]*\b", lex(data).code[line.rest : line.end])
        near = {int(number) + step for number in numbers for step in (0, 1)}
        for name, is_defined, _ in _tests(data, line):
            yield name, {None, 1} if is_defined else {0, 1, *near}


def _rewritten(data: bytes, line: Directive, configuration: Configuration) -> Iterator[Change]:
    for name, is_defined, (start, end) in _tests(data, line):
        if name not in configuration:
            continue
        value = configuration[name]
        number = int(value is not None) if is_defined else value or 0
        if line.keyword.endswith(b"def"):
            keyword = b"#elif" if line.keyword.startswith(b"el") else b"#if"
            yield line.start, end, b"%s %d" % (keyword, number != line.keyword.endswith(b"ndef"))
        else:
            yield start, end, b" %d " % number
