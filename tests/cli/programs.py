"""Small programs for the real command."""

KERNEL = """#include "scale.h"

void step(double *a, int n) {
#pragma omp target teams num_teams(1) map(tofrom : a[0 : n])
  {
    double k = scale(n);
#pragma omp parallel for firstprivate(k)
    for (int i = 0; i < n; i++)
      a[i] *= k;
  }
}
"""
HEADER = """#pragma once
#pragma omp declare target
double scale(int n);
#pragma omp end declare target
"""
DEFINITION = """#include "scale.h"

double scale(int n) { return 1.0 / n; }
"""

OPAQUE = {"main.c": KERNEL, "scale.h": HEADER}
"""Generic, and only a promise converts it."""
WHOLE = OPAQUE | {"scale.c": DEFINITION}
"""SPMD under device LTO. Without it generic, with a fix that is proven."""
NO_LTO = ("--", "-fno-offload-lto")


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


def codes(report):
    return sorted(diagnostic["code"] for diagnostic in report["diagnostics"])
