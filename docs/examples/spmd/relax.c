// `damping` is compiled apart, so LLVM cannot tell that all threads may run it, and the kernel
// stays generic. `omp-lsp check --fix` proves that they may, and the kernel becomes SPMD.
#include <math.h>
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>

#include "damping.h"

enum { ROWS = 16384, COLUMNS = 256 };
static double field[ROWS][COLUMNS];

static void relax(void) {
#pragma omp target teams distribute map(tofrom : field)
  for (int row = 0; row < ROWS; row++) {
    double d = damping(row);
#pragma omp parallel for firstprivate(d)
    for (int column = 0; column < COLUMNS; column++)
      field[row][column] += d * column;
  }
}

int main(int argc, char **argv) {
  int steps = argc > 1 ? atoi(argv[1]) : 200;
  double seconds;
#pragma omp target data map(tofrom : field)
  {
    relax(); // The first launch loads the kernel.
    double start = omp_get_wtime();
    for (int step = 1; step < steps; step++)
      relax();
    seconds = omp_get_wtime() - start;
  }
  int wrong = 0;
  for (int row = 0; row < ROWS; row++)
    for (int column = 0; column < COLUMNS; column++)
      wrong += !(fabs(field[row][column] - steps * damping(row) * column) < 1e-6);
  printf("%s in %.4f s\n", wrong ? "WRONG" : "correct", seconds);
  return wrong != 0;
}
