#include "ledger.h"

int visits;

void count_visit(void) { __atomic_fetch_add(&visits, 1, __ATOMIC_RELAXED); }
