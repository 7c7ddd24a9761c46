"""What a load has to tell the user, each thing once."""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from omp_lsp.disk.paths import shown_path
from omp_lsp.model import Finding, Severity, UserError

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
        return shown_path(path, self._root)

    def report(self, error: UserError, severity: Severity = Severity.ERROR) -> None:
        self._findings[replace(error.finding(Path(self._root)), severity=severity)] = None

    def findings(self) -> tuple[Finding, ...]:
        return tuple(self._findings)

    def texts(self) -> tuple[str, ...]:
        return tuple(
            text.replace("{}", _listed(list(items))) for text, items in self._items.items()
        )


def _listed(items: list[str]) -> str:
    listed = ", ".join(f"`{item}`" for item in items[:_LISTED])
    return listed if len(items) <= _LISTED else f"{listed} and {len(items) - _LISTED} more"
