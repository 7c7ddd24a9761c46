"""The changes that take one written assumption away.

Each function gives no changes when it cannot do its job safely.
"""

from omp_lsp.source.annotations.assumptions import AssumptionSite, Written, written_assumptions
from omp_lsp.source.annotations.blocks import Block, blocks, has_include
from omp_lsp.source.editing.insertion import split, surround
from omp_lsp.source.editing.lines import erasure
from omp_lsp.source.editing.rewrite import Change, splice
from omp_lsp.source.lexing.lexer import Range
from omp_lsp.source.lexing.masking import mask
from omp_lsp.source.parsing.declarations import Declaration
from omp_lsp.source.text import Text

_END = b"#pragma omp end assumes"


def remove(text: Text, written: Written, declaration: Declaration | None) -> list[Change]:
    """From one declaration, or with None from all that it covers."""
    block = written.site.block
    if declaration is None or (block and block.is_global):
        return _everywhere(text.data, written)
    if declaration not in written.declarations or (declaration.from_macro and not block):
        return []
    if declaration.layout.commas and len(written.declarations) > 1:
        return _after_splitting(text, written, declaration)
    if block is None or not _holds_more(text.data, block, text.offsets(declaration.span)):
        return _everywhere(text.data, written)
    return _carve(text, written.site, block, declaration)


def _everywhere(data: bytes, written: Written) -> list[Change]:
    site = written.site
    for items in site.levels:
        if len(items) > 1:
            return [(*_with_separator(items, site.words), b"")]
    if written.in_macro:
        # The lines of a macro hang together by their backslashes, and its other half is unknown.
        return [] if site.block else [(*site.whole, b"")]
    return _without_block(data, site.block) if site.block else [erasure(data, *site.whole)]


def _with_separator(items: tuple[Range, ...], words: Range) -> Range:
    index = next(i for i, (start, end) in enumerate(items) if start <= words[0] < end)
    return (items[index - 1][1], items[index][1]) if index else (items[0][0], items[1][0])


def _without_block(data: bytes, block: Block) -> list[Change]:
    if block.end is None:
        return [erasure(data, block.begin.start, block.begin.end)] if block.is_global else []
    # One after the other, since the two may share a guard or a line's end.
    last = erasure(data, block.end.start, block.end.end)
    first = erasure(splice(data, [last]), block.begin.start, block.begin.end)
    if first[1] < last[0]:
        return [first, last]
    return [(0, len(data), splice(splice(data, [last]), [first]))]


def _holds_more(data: bytes, block: Block, known: Range) -> bool:
    """Whether a block holds other code. A macro or an `#include` may declare functions too."""
    start, end = block.begin.end, block.end.start if block.end else len(data)
    plain = mask(data).plain
    others = plain[start : known[0]] + plain[known[1] : end]
    return bool(others.strip()) or has_include(data, block)


def _after_splitting(text: Text, written: Written, declaration: Declaration) -> list[Change]:
    new, alone = split(text, declaration)
    for each in written_assumptions(new, declaration.path, declaration.language, written.macros):
        same = (each.name, each.spelling) == (written.name, written.spelling)
        if same and alone in each.declarations and (changes := remove(new, each, alone)):
            return [(0, len(text.data), splice(new.data, changes))]
    return []


def _carve(
    text: Text, site: AssumptionSite, block: Block, declaration: Declaration
) -> list[Change]:
    """Closes the block, and those inside it, before a declaration, and opens them again after."""
    data = text.data
    offset = text.offsets(declaration.name_span)[0]
    nested = [
        each
        for each in blocks(data)[blocks(data).index(block) :]
        if each.holds(offset) and not (each.is_global or each.begin.in_macro)
    ]
    guards = [guard for each in nested if (guard := _guard(data, each, offset)) is not None]
    if declaration.is_local or len(guards) < len(nested):
        return []

    def lines(left_out: Range | None) -> tuple[list[bytes], list[bytes]]:
        opening: list[bytes] = []
        closing: list[bytes] = []
        for each, guard in zip(nested, guards, strict=True):
            if kept := [data[slice(*clause)] for clause in each.clauses if clause != left_out]:
                ends = [b"#endif"] * len(guard)
                opening += [*guard, b" ".join([b"#pragma omp begin assumes", *kept]), *ends]
                closing[:0] = [*guard, _END, *ends]
        return opening, closing

    (open_all, close_all), (open_rest, close_rest) = lines(None), lines(site.words)
    changes = surround(text, declaration, close_all + open_rest, close_rest + open_all)
    if not changes:
        return []
    new = splice(data, changes)
    while not _empty_blocks(data) and (empty := _empty_blocks(new)):
        new = splice(new, _without_block(new, empty[-1]))
    return [(0, len(data), new)]


def _guard(data: bytes, block: Block, offset: int) -> list[bytes] | None:
    """The `#if` lines under which a block is open at an offset; None if they cannot be copied."""
    masked = mask(data)
    own = [each for each in masked.around(block.begin.start) if each not in masked.around(offset)]
    if any(branch for _, branch in own):
        return None
    return [data[each.lines[0].start : each.lines[0].end] for each, _ in reversed(own)]


def _empty_blocks(data: bytes) -> list[Block]:
    return [
        each
        for each in blocks(data)
        if each.end and not _holds_more(data, each, (each.begin.end, each.begin.end))
    ]
