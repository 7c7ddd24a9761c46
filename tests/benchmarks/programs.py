"""The programs that are timed."""

from tests.support.tools import write

_HEADERS = """\
#include <algorithm>
#include <cmath>
#include <iostream>
#include <vector>

#include "common.h"
"""
_COMMON = {
    "common.h": """
        #pragma once
        #pragma omp declare target
        double coefficient(int row);
        #pragma omp end declare target
        """,
    "common.cpp": """
        #include "common.h"
        double coefficient(int row) { return 1.0 / (row + 1); }
        """,
}
_LOOP = """
double stage{number}(std::vector<double> &values) {{
  double *v = values.data();
  int n = values.size();
#pragma omp target teams distribute parallel for map(tofrom : v[0 : n])
  for (int i = 0; i < n; i++)
    v[i] = std::sqrt(std::max(v[i], 0.0)) + {number};
{nested}  std::cout << "stage {number}\\n";
  return *std::max_element(values.begin(), values.end());
}}
"""
_NESTED = """\
#pragma omp target teams distribute map(tofrom : v[0 : n])
  for (int row = 0; row < n / 64; row++) {
    double c = coefficient(row);
#pragma omp parallel for
    for (int i = 0; i < 64; i++)
      v[row * 64 + i] *= c;
  }
"""
NESTED_EVERY = 10
"""One file in so many has a second kernel, which only the link converts."""


def edited_source(edit, headers=_HEADERS):
    """No two edits give the same text. The odd ones block the kernel with a `printf`."""
    blocker = 'printf("row %d\\n", row);' if edit % 2 else ""
    return f"""{headers}
static double grid[4096];

int main() {{
#pragma omp target teams distribute map(tofrom : grid)
  for (int row = 0; row < 64; row++) {{
    double scale = sqrt(row + {edit}.0); {blocker}
#pragma omp parallel for firstprivate(scale, row)
    for (int i = 0; i < 64; i++)
      grid[row * 64 + i] += scale * i;
  }}
  return grid[1] < 0;
}}
"""


def edited_c_source(edit):
    return edited_source(edit, "#include <math.h>\n#include <stdio.h>\n")


def application(folder, files):
    """`main.cpp` is the file to edit."""
    sources = {"common.h": _COMMON["common.h"], "main.cpp": edited_source(0)}
    if files > 1:
        sources |= _COMMON
    for number in range(files - 2):
        nested = "" if number % NESTED_EVERY else _NESTED
        sources[f"stage{number}.cpp"] = _HEADERS + _LOOP.format(number=number, nested=nested)
    return write(folder, sources)
