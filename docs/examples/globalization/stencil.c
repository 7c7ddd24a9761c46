#include "stencil.h"

void weights(int *out, int cell) {
  out[0] = cell % 5;
  out[1] = cell % 7;
}
