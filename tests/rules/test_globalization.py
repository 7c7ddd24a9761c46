SOURCE = """
    #define PAIR(a, b) double left = a, right = b; swap(&left, &right); return left - right
    void swap(double *, double *);
    static double spread(int i) {
      PAIR(i, 2 * i);
    //^^^^ `left` (8 bytes) stays globalized
    //^^^^ `right` (8 bytes) stays globalized
    }
    void fill(double *a, int n) {
    #pragma omp target teams distribute parallel for map(from : a[0 : n])
      for (int i = 0; i < n; i++)
        a[i] = spread(i);
    }
    """


def test_two_variables_on_one_range_stay_two(check):
    check("OMP112", SOURCE)
