#pragma once

#pragma omp declare target
void weights(int *out, int cell);
#pragma omp end declare target
