#pragma once

#pragma omp declare target
double damping(int row);
#pragma omp end declare target
