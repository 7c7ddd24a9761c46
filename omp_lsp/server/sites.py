"""Where a buffer's `target` directives are now."""

from collections.abc import Iterator
from dataclasses import replace

from omp_lsp.model import Span
from omp_lsp.server.documents import Document
from omp_lsp.server.scope import Scope
from omp_lsp.server.view import Directive


def sites(scope: Scope, document: Document) -> Iterator[tuple[Span, Directive]]:
    """Each span runs to the end of the directive's last line. An edited directive is left out."""
    for directive in scope.directives.get(document.path, ()):
        if span := document.moved(directive.span, directive.text):
            last = span.end_line
            while document.text.line(last).endswith(b"\\"):
                last += 1
            end_column = len(document.text.line(last)) + 1
            yield replace(span, end_line=last, end_column=end_column), directive
