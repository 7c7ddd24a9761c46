"""Pieces of the small programs that these tests share."""

import re

from tests.support.tools import write

WITH_LTO, NO_LTO = "-foffload-lto", "-fno-offload-lto"
LOOP = "#pragma omp parallel for\nfor (int i = 0; i < n; i++)\n  a[i] += 1;"
OPAQUE = "void opaque(void);\n"
SERIAL = "#pragma omp begin assumes no_openmp\nvoid serial(void);\n#pragma omp end assumes\n"


def kernel(name, *statements, construct="target teams num_teams(1)"):
    head = f"void {name}(double *a, int n) {{\n#pragma omp {construct} map(a[0:n])\n{{"
    return "\n".join([head, *statements, "}\n}\n"])


def on_device(text):
    return f"#pragma omp declare target\n{text}\n#pragma omp end declare target\n"


def program(path, text):
    """A shell script."""
    write(path.parent, {path.name: f"#!/bin/sh\n{text}\n"})
    path.chmod(0o755)
    return path


def verdicts(report):
    return {k.function: "/".join(filter(None, (k.mode, k.state_machine))) for k in report.kernels}


def covered(span):
    line = span.path.read_bytes().splitlines()[span.line - 1]
    return line[span.column - 1 : span.end_column - 1].decode()


def marked(folder):
    """(file, line, code) for each code in a `// says: A B` comment."""
    return sorted(
        (path.name, number, code)
        for path in folder.iterdir()
        if path.is_file()
        for number, line in enumerate(path.read_text().splitlines(), 1)
        for codes in re.findall(r"// says: (.*)", line)
        for code in codes.split()
    )


def said(report):
    """The same for a report. OMP132 only sums up the OMP133s of its kernel."""
    return sorted(
        (f.span.path.name, f.span.line, f.code) for f in report.findings if f.code != "OMP132"
    )
