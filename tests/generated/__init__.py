"""Random programs whose callees are known to be harmless or not, to judge safe fixes by.

Every generated function is `double f(double x, double *data)`, so any code fits in any function.
"""
