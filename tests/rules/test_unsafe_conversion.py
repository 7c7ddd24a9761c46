SOURCE = """
    void stamp(int *a, int *counter, int n) {
    #pragma omp target teams num_teams(1) map(from : a[0 : n]) map(tofrom : counter[0 : 1])
      {
        int id = *counter + 1;
        *counter = id;
        //       ^ one thread stores to a place that others have yet to read
    #pragma omp parallel for firstprivate(id)
        for (int i = 0; i < n; i++)
          a[i] = id;
      }
    }

    void count(int *a, int *counter, int n) {
    #pragma omp target teams num_teams(1) map(from : a[0 : n]) map(tofrom : counter[0 : 1])
      {
        *counter += 1;
    #pragma omp parallel for
        for (int i = 0; i < n; i++)
          a[i] = i;
      }
    }
    """


def test_a_store_after_a_read_that_all_threads_use_is_a_race(check):
    check("unsafe-conversion", SOURCE)
