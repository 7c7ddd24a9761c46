"""docs/rules, made from the text that is kept with each rule.

python -m tests.engine.pages
"""

from omp_lsp.rules.catalog import RULES
from tests.support.tools import REPOSITORY, write

FOLDER = REPOSITORY / "docs" / "rules"
_INDEX = """\
# Codes

`omp-lsp explain CODE` prints the same pages. Those of severity `info` and `hint` are listed only
when `--select` names them.

| Code | Meaning | Severity |
| --- | --- | --- |
"""


def pages():
    rows = (f"| [{code}]({code}.md) | {r.title} | {r.severity} |\n" for code, r in RULES.items())
    return {"README.md": _INDEX + "".join(rows), **{f"{c}.md": r.page for c, r in RULES.items()}}


if __name__ == "__main__":
    write(FOLDER, pages())
