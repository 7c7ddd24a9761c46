#pragma once

#pragma omp declare target
extern int visits;
void count_visit(void);
#pragma omp end declare target
