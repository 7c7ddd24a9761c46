"""What a load has to tell the user, each thing once."""

import os
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from omp_lsp.disk.paths import within
from omp_lsp.model import Finding, Severity, UserError
from omp_lsp.model.wording import abridged

_LISTED = 4


class Notes:
    def __init__(self, root: str) -> None:
        self._root = root
        self._items: dict[str, dict[str, None]] = defaultdict(dict)
        self._findings: dict[Finding, None] = {}

    def add(self, template: str, *items: str) -> None:
        """`{}` in the template stands for all the items that were ever added with it."""
        if items or "{}" not in template:
            self._items[template].update(dict.fromkeys(items))

    def add_paths(self, template: str, *paths: str) -> None:
        self.add(template, *map(self.path, paths))

    def path(self, path: str) -> str:
        is_inside = within(path, self._root) and path != self._root
        return os.path.relpath(path, self._root) if is_inside else path

    def report(self, error: UserError, severity: Severity = Severity.ERROR) -> None:
        self._findings[replace(error.finding(Path(self._root)), severity=severity)] = None

    def findings(self) -> tuple[Finding, ...]:
        return tuple(self._findings)

    def texts(self) -> tuple[str, ...]:
        return tuple(
            text.replace("{}", abridged([f"`{item}`" for item in items], _LISTED))
            for text, items in self._items.items()
        )
