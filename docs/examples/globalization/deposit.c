// `weights` is compiled apart and might keep its pointer, so every thread allocates `w` from the
// runtime. `omp-lsp check --fix` proves that it keeps none, and `w` moves to the stack.
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>

#include "stencil.h"

enum { CELLS = 1 << 20 };
static int load[CELLS];

static int total_weight(int cell) {
  int w[2];
  weights(w, cell);
  return w[0] + w[1];
}

// The small grid keeps the globalized copies within the device's default heap.
static void deposit(void) {
#pragma omp target teams distribute parallel for num_teams(128) thread_limit(128) map(tofrom : load)
  for (int cell = 0; cell < CELLS; cell++)
    load[cell] += total_weight(cell);
}

int main(int argc, char **argv) {
  int steps = argc > 1 ? atoi(argv[1]) : 50;
  double seconds;
#pragma omp target data map(tofrom : load)
  {
    deposit(); // The first launch loads the kernel.
    double start = omp_get_wtime();
    for (int step = 1; step < steps; step++)
      deposit();
    seconds = omp_get_wtime() - start;
  }
  int wrong = 0;
  for (int cell = 0; cell < CELLS; cell++)
    wrong += load[cell] != steps * (cell % 5 + cell % 7);
  printf("%s in %.4f s\n", wrong ? "WRONG" : "correct", seconds);
  return wrong != 0;
}
