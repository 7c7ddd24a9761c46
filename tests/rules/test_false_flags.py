"""`false-assumption`, for the promises that a build makes with its flags."""

from omp_lsp.analysis.cost.flags import NO_NESTED_PARALLELISM, NO_THREAD_STATE
from tests.rules.test_idle_threads import QUICK

SOURCE = """
#include <omp.h>
static void row(float *y, int n) {
  #pragma omp parallel for
//^^^^^^^^^^^^^^^^^^^^^^^^ is false: a parallel region opens another
  for (int c = 0; c < n; c++) y[c] *= 2;
}
static void careful(float *y) {
  if (!omp_in_parallel()) {
    #pragma omp parallel
    y[0] = 1;
  }
}
static void optional(float *y, int parallel) {
  if (parallel) {
    #pragma omp parallel
    y[0] = 1;
  }
}
void kernels(float *y, int n) {
  #pragma omp target teams distribute parallel for
  for (int r = 0; r < n; r++) { row(y + r * n, n); careful(y); optional(y, 0); }
  #pragma omp target teams distribute parallel for if(parallel : n > 9)
  for (int i = 0; i < n; i++) y[i] = 0;
  #pragma omp target teams distribute parallel for if(0)
  for (int i = 0; i < n; i++) y[i] = 0;
  #pragma omp target parallel
  {
    omp_set_num_threads(2);
STATE
  }
}
"""


def test_nested_parallelism_is_refuted_only_where_it_is_sure_to_be_reached(check):
    report = check(
        "false-assumption", SOURCE.replace("STATE", ""), *QUICK, NO_NESTED_PARALLELISM
    ).report
    assert [each.span.line for each in report.findings[0].related] == [20, 21]


def test_a_setting_of_one_thread_refutes_no_thread_state(check):
    mark = "//  ^^^^^^^^^^^^^^^^^^^ a parallel region calls `omp_set_num_threads`"
    check("false-assumption", SOURCE.replace("STATE", mark), *QUICK, NO_THREAD_STATE)
