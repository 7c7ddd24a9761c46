// `count_visit` must run once for each row, so the kernel has to stay generic. But it uses no
// OpenMP. `omp-lsp check --fix` proves that, and the state machine loses its fallback.
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>

#include "ledger.h"

enum { ROWS = 16384, COLUMNS = 256 };
static int table[ROWS][COLUMNS];

static void accumulate(void) {
#pragma omp target teams distribute map(tofrom : table)
  for (int row = 0; row < ROWS; row++) {
    count_visit();
#pragma omp parallel for firstprivate(row)
    for (int column = 0; column < COLUMNS; column++)
      table[row][column] += row + column;
  }
}

int main(int argc, char **argv) {
  int steps = argc > 1 ? atoi(argv[1]) : 200;
  double seconds;
#pragma omp target data map(tofrom : table)
  {
    accumulate(); // The first launch loads the kernel.
    double start = omp_get_wtime();
    for (int step = 1; step < steps; step++)
      accumulate();
    seconds = omp_get_wtime() - start;
  }
#pragma omp target update from(visits)
  int wrong = visits != steps * ROWS;
  for (int row = 0; row < ROWS; row++)
    for (int column = 0; column < COLUMNS; column++)
      wrong += table[row][column] != steps * (row + column);
  printf("%s in %.4f s\n", wrong ? "WRONG" : "correct", seconds);
  return wrong != 0;
}
