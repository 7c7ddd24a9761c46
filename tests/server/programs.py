"""Small C programs for the server to look at."""

# `probe` is defined nowhere, so the kernel stays generic and needs the fallback.
OPAQUE = """\
void probe(void);

void relax(double *u, int n) {
#pragma omp target teams num_teams(1) map(tofrom : u[0 : n])
  {
    probe();
#pragma omp parallel for
    for (int i = 0; i < n; i++)
      u[i] *= 0.5;
  }
}
"""
DIRECTIVE_LINE = 3
FALLBACK = ["OMP121", "OMP132", "OMP133"]
CONVERTED = OPAQUE.replace("    probe();\n", "    u[0] = 1;\n")

# Without device LTO the compiler cannot see into `weight`, but the program links.
CALLER = """\
#include "weight.h"

void smooth(double *u, int n) {
#pragma omp target teams num_teams(1) map(tofrom : u[0 : n])
  {
    double w = weight(n);
#pragma omp parallel for firstprivate(w)
    for (int i = 0; i < n; i++)
      u[i] *= w;
  }
}
"""
HEADER = """\
#pragma omp declare target
double weight(int n);
#pragma omp end declare target
"""
CALLEE = """\
#include "weight.h"

double weight(int n) { return 1.0 / n; }
"""
BLOCKING_CALLEE = """\
#include "weight.h"
double table(int n);

double weight(int n) { return 2 * table(n); }
"""
SPLIT = {"main.c": CALLER, "weight.h": HEADER, "weight.c": CALLEE}
WITH_LTO = {"flags": ["-foffload-lto"]}
NO_LTO = {"flags": ["-fno-offload-lto"]}
