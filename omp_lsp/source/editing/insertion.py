"""The changes that add an assumption, `noescape` or `static` to a declaration.

Each function gives no changes when it cannot do its job safely.
"""

import re
from pathlib import Path

from omp_lsp.model import NO_EXTERNAL_CALLER, Spelling
from omp_lsp.source.annotations.blocks import blocks, clause_for
from omp_lsp.source.editing.lines import enclosure, erasure, lines_after, lines_at_top, lines_before
from omp_lsp.source.editing.rewrite import Change, splice
from omp_lsp.source.lexing.lexer import (
    flattened,
    indentation,
    lex,
    line_end,
    newline_near,
    skip_blanks,
    skip_blanks_back,
)
from omp_lsp.source.lexing.masking import NOESCAPE_MACRO, mask
from omp_lsp.source.parsing.declarations import Declaration, declarations
from omp_lsp.source.parsing.overloads import may_be_pointer
from omp_lsp.source.text import Text, encode

# gcc 12 warns of each spelling under -Wall, and with -fopenmp it rejects `end assumes`.
_GUARDS = {
    Spelling.PRAGMA: b"#if defined(__clang__) && defined(_OPENMP)",
    Spelling.STANDARD: b"#if __has_cpp_attribute(omp::assume)",
    # `__has_attribute` cannot tell: newer compilers give the name to C++23's statement attribute.
    Spelling.GNU: b"#if defined(__clang__) && __clang_major__ < 19",
}
_NOESCAPE = b"__attribute__((noescape))"
_SOURCE_SUFFIXES = (".c", ".cc", ".cp", ".cpp", ".cxx", ".c++", ".cu", ".hip")


def is_header(path: Path) -> bool:
    return path.suffix.lower() not in _SOURCE_SUFFIXES


def attribute(name: str, spelling: Spelling) -> bytes:
    form = b"[[omp::%s]]" if spelling is Spelling.STANDARD else b"__attribute__((%s))"
    return form % (b'assume("%s")' % encode(name))


def can_take(declaration: Declaration, spelling: Spelling) -> bool:
    if declaration.from_macro:
        return False
    if spelling is Spelling.PRAGMA:
        return not declaration.is_local or declaration.layout.enclosing_function is not None
    is_friend_declaration = declaration.is_friend and not declaration.is_definition
    return not (spelling is Spelling.STANDARD and is_friend_declaration)


def assume(text: Text, declaration: Declaration, name: str, spelling: Spelling) -> list[Change]:
    if name == NO_EXTERNAL_CALLER:
        # No compiler knows it, and only in the pragma does that pass -Werror.
        spelling = Spelling.PRAGMA
    if not can_take(declaration, spelling):
        return []
    if declaration.is_local and spelling is Spelling.PRAGMA:
        return _hoisted(text, declaration, name)
    if declaration.layout.commas:
        separate = split if declaration.is_member else _redeclared
        new, alone = separate(text, declaration)
        changes = assume(new, alone, name, spelling) if alone else []
        return [(0, len(text.data), splice(new.data, changes))] if changes else []
    if spelling is Spelling.PRAGMA:
        return _in_block(text, declaration, name)
    return [_attribute(text, declaration, name, spelling)]


def _in_block(text: Text, declaration: Declaration, name: str) -> list[Change]:
    """Widens the block that an earlier fix left right above or below, or adds one."""
    before, after = _block_lines(name)
    changes = surround(text, declaration, before, after)
    if not changes:
        return []
    (top, _, opening), (bottom, _, closing) = changes
    code = lex(text.data).code
    for block in blocks(text.data):
        if not block.end or text.data[block.begin.start : block.begin.end] != before[1]:
            continue
        if not text.data.startswith(after[1], block.end.start):
            continue
        start, end, _ = erasure(text.data, block.end.start, block.end.end)
        if text.data[start:end].split() == closing.split() and skip_blanks(code, end) >= top >= end:
            changes[0] = (start, end, b"")
        start, end, _ = erasure(text.data, block.begin.start, block.begin.end)
        is_next = skip_blanks(code, bottom) >= start >= bottom
        if text.data[start:end].split() == opening.split() and is_next:
            changes[1] = (start, end, b"")
    return changes


def surround(
    text: Text, declaration: Declaration, before: list[bytes], after: list[bytes]
) -> list[Change]:
    start, end = text.offsets(declaration.span)
    bounds = enclosure(text.data, start, end)
    if bounds is None:
        return []
    indent = indentation(text.data, start)
    return [
        lines_before(text.data, bounds[0], before),
        lines_after(text.data, bounds[1], after, indent),
    ]


def noescape(text: Text, declaration: Declaration, index: int, has_macro: bool) -> list[Change]:
    if declaration.from_macro or not 0 <= index < len(declaration.parameters):
        return []
    parameter = declaration.parameters[index]
    start, end = text.offsets(parameter.span)
    if b"noescape" in lex(text.data).code[start:end].lower() or not may_be_pointer(parameter.type):
        return []
    # After any `[[...]]`, which must come first.
    offset = skip_blanks(mask(text.data).plain, start, end)
    if not is_header(declaration.path):
        return [(offset, offset, (NOESCAPE_MACRO if has_macro else _NOESCAPE) + b" ")]
    return [*_noescape_macro(text.data, offset), (offset, offset, NOESCAPE_MACRO + b" ")]


def _noescape_macro(data: bytes, use: int) -> list[Change]:
    """Defines the `noescape` macro, unless the file does. A second header may repeat it."""
    masked, define = mask(data), b"#define " + NOESCAPE_MACRO
    for known in re.compile(rb"#ifdef __clang__\s+%s\b" % define).finditer(masked.live, 0, use):
        if set(masked.around(known.start())) <= set(masked.around(use)):
            return []
    lines = [b"#ifdef __clang__", define + b" " + _NOESCAPE, b"#else", define, b"#endif"]
    return [lines_at_top(data, use, lines)]


def static(text: Text, declaration: Declaration) -> list[Change]:
    plain = mask(text.data).plain
    start, end = declaration.layout.specifiers
    # Neither `extern "C" void f();` nor an explicit specialization may have a storage class.
    prefix = plain[text.offsets(declaration.span)[0] : start]
    if re.search(rb'extern\s*"|template\s*<\s*>', prefix) or declaration.from_macro:
        return []
    is_scoped = declaration.is_member or declaration.is_qualified or declaration.is_local
    if is_scoped or declaration.is_friend or declaration.is_static:
        return []
    if declaration.layout.commas:
        new, alone = split(text, declaration)
        changes = static(new, alone) if alone else []
        return [(0, len(text.data), splice(new.data, changes))] if changes else []
    if extern := re.compile(rb"\bextern\b").search(plain, start, end):
        return [(*extern.span(), b"static")]
    offset = _outside_conditionals(text, declaration, skip_blanks(plain, start))
    return [(offset, offset, b"static ")]


def split(text: Text, declaration: Declaration) -> tuple[Text, Declaration | None]:
    """Gives one of several declarators a declaration of its own."""
    data, layout = text.data, declaration.layout
    if _has_directive(text, declaration):
        return text, None
    before = [comma for comma in layout.commas if comma < layout.declarator[0]][-1:]
    after = [comma for comma in layout.commas if comma >= layout.declarator[1]][:1]
    changes = []
    for comma in before + after:
        separator = b";" + newline_near(data, comma)
        separator += indentation(data, layout.specifiers[0]) + _specifiers(text, declaration)
        following = skip_blanks(lex(data).code, comma + 1)
        if comment := data[comma + 1 : following].strip():
            separator = b"; " + comment + separator[1:]
        changes.append((comma, following, separator))
    index = declarations(text, declaration.path, declaration.language).index(declaration)
    new = Text(splice(data, changes))
    found = declarations(new, declaration.path, declaration.language)[index : index + 1]
    return new, next((each for each in found if each.name == declaration.name), None)


def _redeclared(text: Text, declaration: Declaration) -> tuple[Text, Declaration | None]:
    if _has_directive(text, declaration):
        return text, None
    start, end = text.offsets(declaration.span)
    if not lex(text.data).code[end : line_end(lex(text.data).code, end)].strip():
        end = line_end(lex(text.data).code, end)
    added = newline_near(text.data, end) + indentation(text.data, start)
    new = Text(splice(text.data, [(end, end, added + _redeclaration(text, declaration))]))
    found = declarations(new, declaration.path, declaration.language)
    copy = next((each for each in found if each.layout.declarator[0] > end), None)
    return new, copy if copy and copy.name == declaration.name else None


def _hoisted(text: Text, declaration: Declaration, name: str) -> list[Change]:
    """The pragma cannot stand in a body, so a redeclaration before the function carries it."""
    function = declaration.layout.enclosing_function
    bounds = enclosure(text.data, *function) if function else None
    if bounds is None or _has_directive(text, declaration):
        return []
    before, after = _block_lines(name)
    lines = [*before, _redeclaration(text, declaration), *after]
    return [lines_before(text.data, bounds[0], lines)]


def _block_lines(name: str) -> tuple[list[bytes], list[bytes]]:
    clause = encode(clause_for(name))
    # The comment also keeps the ends of two blocks from counting as one and the same edit.
    pragmas = b"#pragma omp begin assumes " + clause, b"#pragma omp end assumes /* %s */" % clause
    before, after = ([_GUARDS[Spelling.PRAGMA], pragma, b"#endif"] for pragma in pragmas)
    return before, after


def _specifiers(text: Text, declaration: Declaration) -> bytes:
    start = text.offsets(declaration.span)[0]
    end = skip_blanks_back(lex(text.data).code, declaration.layout.specifiers[1])
    return text.data[start:end] + b" "


def _redeclaration(text: Text, declaration: Declaration) -> bytes:
    start, end = declaration.layout.declarator
    defaults = []
    for parameter in declaration.parameters:
        first, last = text.offsets(parameter.span)
        # A default argument may be given only once.
        if (equals := flattened(mask(text.data).plain[first:last]).find(b"=")) >= 0:
            cut = skip_blanks_back(text.data, first + equals)
            defaults.append((cut - start, last - start, b""))
    return _specifiers(text, declaration) + splice(text.data[start:end], defaults) + b";"


def _has_directive(text: Text, declaration: Declaration) -> bool:
    return b"#" in lex(text.data).code[slice(*text.offsets(declaration.span))]


def _attribute(text: Text, declaration: Declaration, name: str, spelling: Spelling) -> Change:
    """Before the other specifiers, and outside an `#if` that holds only the first of them."""
    masked = mask(text.data)
    first = declaration.layout.specifiers[0]
    offset = _outside_conditionals(text, declaration, first)
    lines = [attribute(name, spelling)]
    if spelling is Spelling.GNU or is_header(declaration.path):
        lines = [_GUARDS[spelling], *lines, b"#endif"]
    if masked.plain[first:offset].strip():
        offset = masked.around(first)[0][0].lines[0].start
    elif len(lines) == 1:
        return offset, offset, lines[0] + b" "
    return lines_before(text.data, offset, lines)


def _outside_conditionals(text: Text, declaration: Declaration, offset: int) -> int:
    """The first token from an offset on that is compiled whenever the name is."""
    masked = mask(text.data)
    common = masked.around(text.offsets(declaration.name_span)[0])
    while own := [each for each in masked.around(offset) if each not in common]:
        offset = skip_blanks(masked.attributed, own[-1][0].lines[-1].end)
    return offset
