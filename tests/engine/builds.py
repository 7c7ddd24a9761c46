"""Programs with one kernel, and whether clang's own driver makes an executable of them."""

import tempfile
from pathlib import Path

from omp_lsp.model import Severity
from tests.engine.programs import NO_LTO, WITH_LTO, covered
from tests.support.real_build import link_flags, offload_command, run

LTO, APART, AMD = ("sm_80", WITH_LTO), ("sm_80", NO_LTO), ("gfx90a", WITH_LTO)


def main(statements, head=""):
    """The statements run for each `i`, and know the array `a` and the unknown `n`."""
    return (
        f"#include <stddef.h>\n{head}\nint main(int n, char **words) {{\n  double a[64] = {{0}};\n"
        "#pragma omp target teams distribute parallel for map(tofrom : a)"
        " // omp-lsp: ignore[needless-transfer]\n"
        f"  for (int i = 0; i < 64; i++) {{\n{statements}\n  }}\n  return a[3];\n}}\n"
    )


def really_builds(folder, arch, *flags, clang="clang-19"):
    sources = sorted(p for p in Path(folder).iterdir() if p.suffix in (".c", ".cpp"))
    command = [*offload_command(clang, arch), *flags, "-fno-crash-diagnostics", *sources]
    with tempfile.TemporaryDirectory() as work:
        return run([*command, *link_flags(clang), "-lstdc++"], work, check=False).returncode == 0


def errors(report):
    return [finding for finding in report.findings if finding.severity is Severity.ERROR]


def tokens(findings):
    return [covered(finding.span) for finding in findings]
