import json

from omp_lsp.analysis.cost.flags import NO_NESTED_PARALLELISM, NO_THREAD_STATE
from tests.cost.real_figures import figures, real_figures
from tests.support.tools import need, omp_lsp, write

APART, LTO = ("--", "-fno-offload-lto"), ("--", "-foffload-lto")


LOOP = "#pragma omp target teams distribute parallel for map(a[0 : n])\nfor (int i = 0; i < n; i++)"
GAIN = "double gain(double x) { return x; }\n#pragma omp declare target(gain)\n"


def program(body, head="double gain(double);"):
    step = f"void step(double *a, int n) {{\n{LOOP} {{\n{body}\n}}\n}}"
    return {"main.c": f"{head}\n{step}\nint main(void) {{}}\n"}


def tune(folder, *arguments, status=0):
    done = omp_lsp(folder, "tune", "--compiler", need("clang-19"), "--arch", "sm_80", *arguments)
    assert done.returncode == status, done.stderr
    return done.stdout


def advice(folder, *arguments):
    document = json.loads(tune(folder, "--format", "json", *arguments))
    return {each["flag"]: each for each in document["advice"]}, document


def test_before_and_after_are_those_of_real_builds(tmp_path):
    found, document = advice(
        write(tmp_path, program("a[i] = gain(a[i]);") | {"gain.c": GAIN}), *APART
    )
    assert {flag: each["proof"] for flag, each in found.items()} == dict.fromkeys(
        (NO_NESTED_PARALLELISM, NO_THREAD_STATE, "-foffload-lto"), "proven"
    )
    (change,), (added,) = found[NO_NESTED_PARALLELISM]["kernels"], document["add"]
    assert figures(change["before"]) == real_figures(tmp_path, "sm_80")["step"]
    assert (
        figures(change["after"]) == real_figures(tmp_path, "sm_80", NO_NESTED_PARALLELISM)["step"]
    )
    assert change["after"]["registers"] < change["before"]["registers"]
    assert tune(tmp_path, *APART).splitlines()[-1].endswith(": " + " ".join(added["flags"]))
    assert NO_NESTED_PARALLELISM in added["flags"]


def test_a_flag_that_gains_nothing_or_is_passed_already_is_not_advised(tmp_path):
    found, document = advice(write(tmp_path, program("a[i] *= 2;")), *LTO, NO_THREAD_STATE)
    assert (found, document["add"]) == ({}, [])
    assert [each["flag"] for each in document["without_gain"]] == [NO_NESTED_PARALLELISM]


def test_a_refuted_flag_has_its_witness_and_is_not_advised(tmp_path):
    write(tmp_path, program("#pragma omp parallel\na[i] = 2;"))
    found, document = advice(tmp_path, *LTO)
    assert [(e["proof"], e["witness"][-1]["line"], e["kernels"]) for e in found.values()] == [
        ("refuted", 5, [])
    ] * 2
    assert document["add"] == []
    assert tune(tmp_path, *LTO).endswith("There is no proven flag to add.\n")


def test_a_flag_that_its_own_change_to_the_code_refutes(tmp_path):
    """With the flag, clang gives `teams loop` threads, and the callee's region is then nested."""
    head = "static void fill(double *a) {\n#pragma omp parallel\n*a = 2;\n}"
    source = program("fill(a + i);", head)["main.c"].replace("distribute parallel for", "loop")
    found, _ = advice(write(tmp_path, {"main.c": source}), "--", NO_THREAD_STATE)
    assert found[NO_NESTED_PARALLELISM]["proof"] == "refuted"


def test_an_unproven_flag_says_what_the_user_would_promise(tmp_path):
    source = program("a[i] *= 2;")["main.c"].replace(" map(", " if(parallel : n > 9) map(")
    # This `if` is true wherever the kernel runs.
    loop = LOOP.replace(" map(", " if(n) map(")
    source = f"void first(double *a, int n) {{\n{loop} a[i] = 0; }}\n{source}"
    found, document = advice(write(tmp_path, {"main.c": source}), "--", NO_NESTED_PARALLELISM)
    assert found[NO_THREAD_STATE]["proof"] == "unknown"
    assert "`if` may be false; with it, you promise that" in found[NO_THREAD_STATE]["reason"]
    assert found[NO_THREAD_STATE]["witness"][-1]["line"] == 6
    assert document["add"] == []


def test_a_compile_error_fails_it(tmp_path):
    assert tune(write(tmp_path, program("a[i] *=;")), status=2).endswith("Tuning failed.\n")
