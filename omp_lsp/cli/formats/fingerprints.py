"""Names for findings that stay the same when lines move, by which CI services track them."""

import hashlib
import json
from collections import Counter
from collections.abc import Iterable, Iterator

from omp_lsp.cli.places import Places
from omp_lsp.model import Finding


def fingerprinted(findings: Iterable[Finding], places: Places) -> Iterator[tuple[Finding, str]]:
    seen: Counter[tuple[str, ...]] = Counter()
    for finding in findings:
        key = finding.code, places.name(finding.origin.path), finding.function, finding.subject
        seen[key] += 1
        yield finding, hashlib.sha256(json.dumps([*key, seen[key]]).encode()).hexdigest()[:32]
