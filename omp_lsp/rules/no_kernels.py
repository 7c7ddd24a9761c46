"""no-kernels: directives in the text, and no kernel in the build."""

from collections.abc import Iterator

from omp_lsp.model import Finding, Severity
from omp_lsp.rules.scope import Diagnosis, Rule
from omp_lsp.rules.sources import Sources
from omp_lsp.source.lexing.tokens import target_directives

_CODE = """```c
void clear(double *a, int n) {
#ifdef USE_GPU
#pragma omp target teams distribute parallel for map(from : a[0 : n])
#endif
  for (int i = 0; i < n; i++)
    a[i] = 0;
}
```"""
PAGE = f"""
The sources have `target` directives, and the build makes no kernel of them. They are under an
`#if` that is off, in a template that is never instantiated, or in an inline or `static` function
that nothing uses. A folder with no sources at all gets this code too, as an error.

## Cost
Nothing was checked, and the program may be running on the host.

## Example
{_CODE}

## Fix
Give omp-lsp the build's flags, best through a `compile_commands.json`. With `-- -DUSE_GPU`:

{_CODE}
"""


def check(sources: Sources) -> Iterator[Diagnosis]:
    """For a project whose every file compiled, to no kernel."""
    for path in sorted({path for unit in sources.units for path in unit.files}):
        for span in target_directives(sources.text(path), path):
            message = (
                "the build makes no kernel, although the sources have `target` directives, so "
                "nothing was checked; define the macro that turns them on (`-- -DNAME`), "
                "or name a file that uses this code"
            )
            yield Diagnosis(Finding(RULE.code, Severity.WARNING, message, span))
            return


RULE = Rule("no-kernels", "The build makes no kernel", Severity.WARNING, PAGE)
