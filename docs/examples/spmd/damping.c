#include "damping.h"

double damping(int row) { return 1.0 / (1 + row % 4); }
