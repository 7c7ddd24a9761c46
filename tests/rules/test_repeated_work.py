from omp_lsp.model import Safety
from tests.rules.test_idle_threads import QUICK

SOURCE = """
static void row(float *y, int n) {
  #pragma omp parallel
//^^^^^^^^^^^^^^^^^^^^ every thread of a team runs all of the loop in `row`, which can give wrong
  for (int c = 0; c < n; c++) y[c] *= 2;
}
float kernels(float *y, int n) {
  float sum = 0;
  #pragma omp target teams distribute
  for (int r = 0; r < n; r++) row(y + r * n, n);
  #pragma omp target teams map(sum)
//^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^ every team runs all of a loop, which can give wrong results
  #pragma omp parallel for reduction(+ : sum)
  for (int i = 0; i < n; i++) sum += y[i];
  #pragma omp target
  #pragma omp teams
//^^^^^^^^^^^^^^^^^ every team runs all of a loop, which is wasted
  for (int i = 0; i < n; i++) y[i] = 0;
  #pragma omp target teams distribute
  for (int r = 0; r < n; r++) {
    #pragma omp parallel
//  ^^^^^^^^^^^^^^^^^^^^ share it with `for`
    for (int c = 0; c < n; c++) y[r * n + c] *= 2;
  }
  #pragma omp target teams num_teams(1)
  #pragma omp parallel for
  for (int i = 0; i < n; i++) y[i] *= 2;
  return sum;
}
"""


def test_it_stands_on_the_directive_that_starts_the_copies_and_is_fixed_there(check, engine):
    analysis = check("repeated-work", SOURCE, *QUICK)
    plan = engine.fix_all(analysis, unsafe=True)
    assert [fix.safety for fix in plan.applied] == [Safety.UNSAFE, Safety.SAFE, Safety.UNSAFE]
    (old,), (new,) = ([analysis.text(path) for path in plan.texts], plan.texts.values())
    pairs = zip(old.decode().splitlines(), new.decode().splitlines(), strict=True)
    assert [after.strip() for before, after in pairs if before != after] == [
        "#pragma omp target teams map(sum) reduction(+ : sum)",
        "#pragma omp distribute parallel for reduction(+ : sum)",
        "#pragma omp teams distribute parallel for",
        "#pragma omp parallel for",
    ]
