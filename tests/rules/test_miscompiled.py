FILES = {
    "lane.c": """
        #include <omp.h>
        #pragma omp declare target
        int lane(void) { return omp_get_thread_num(); }
        //  ^^^^ compiles `lane` to `unreachable`
        int twice(int x) { return 2 * x; }
        #pragma omp end declare target
        """,
    "main.c": """
        int lane(void), twice(int);
        int main(void) {
          int a[64];
        #pragma omp target parallel for map(from : a)
          for (int i = 0; i < 64; i++)
            a[i] = twice(lane());
          return a[0];
        }
        """,
}


def test_a_function_that_needs_the_runtime_is_lost_in_a_file_with_no_kernel(check):
    check("miscompiled", FILES, "-fno-offload-lto")
