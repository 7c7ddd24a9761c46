"""A variable that stays globalized: its name, its size and the call that captures it."""

from tests.fixes.helpers import device, kernel, per_thread

SOURCE = device("""\
struct Cell { double v[3]; double norm() const; };
void fill(double *), trace(int, ...), (*hook)(double *), *kept;
static void relay(double *p) { fill(p); }
static double read(const double *p) { return *p; }""")
SOURCE += per_thread("""\
double direct[4], relayed, variadic, hooked, stored = 1, harmless = 1; Cell cell;
  fill(direct); relay(&relayed); trace(1, &variadic); hook(&hooked); kept = &stored;
  cell.v[0] = 1;
  w = direct[1] + relayed + variadic + hooked + cell.norm() + read(&harmless);""")


def test_each_variable_is_named_with_its_size_its_captor_and_the_next_step(program):
    work = program({"main.cpp": SOURCE})
    expected = {
        "direct": ("32 bytes", "`fill` may keep", "mark the parameter `noescape` if"),
        "relayed": ("8 bytes", "`fill` may keep", "mark the parameter `noescape` if"),
        "variadic": ("8 bytes", "`trace` may keep", "`...` cannot be marked"),
        "hooked": ("8 bytes", "an indirect call may keep", "call a function that LLVM can see"),
        "stored": ("8 bytes", "its address is stored", "store a copy"),
        "cell": ("24 bytes", "`Cell::norm` may keep", "`this` cannot be marked"),
    }
    found = {work.words(each.span): each.message for each in work.findings("OMP112")}
    assert found.keys() == expected.keys()
    for name, parts in expected.items():
        assert all(part in found[name] for part in (f"`{name}`", *parts)), found[name]
    calls = [work.words(each.span) for each in work.findings("OMP113")]
    assert calls == ["fill", "fill", "trace", "hook", "norm"]
    assert work.real_remarks("main.cpp").count("OMP112") == len(expected)
    assert work.fix(unsafe=True) == [
        "Mark the parameter of `fill` `noescape`: `direct` and `relayed` are no longer globalized "
        "(you promise that it keeps no copy of the pointer)"
    ]
    assert work.real_remarks("main.cpp").count("OMP112") == len(expected) - 2


def test_the_chain_leads_from_the_kernel_to_the_call(program):
    related = program({"main.cpp": SOURCE}).finding("OMP112", "relayed").related
    assert [each.message for each in related] == [
        "the kernel in `sweep`",
        "calls `one`",
        "gets its address",
    ]


def test_a_variable_that_moves_to_shared_memory_is_no_finding(program):
    work = program({"main.c": "void fill(double *);\n" + kernel("double x; fill(&x); w = x;")})
    assert ("x", "shared") in [(v.name, v.placement) for v in work.report.kernels[0].variables]
    assert not {"OMP112", "OMP113"} & set(work.codes)


def test_one_action_marks_every_call_that_gets_the_variable(program):
    source = "typedef double *vector; typedef long count; struct pair { int a, b; };\n"
    source += "void fill(count n, struct pair p, vector v), sum(const double v[], double *out);\n"
    use = "double v[2]; fill(2, (struct pair){1, 2}, v); sum(v, a); w = v[0];"
    work = program({"main.c": source + per_thread(use)}, arch="gfx90a", lto=True)
    (fix,) = work.fixes("OMP112")
    assert work.apply(fix).codes == []
    marked = "__attribute__((noescape))"
    assert f"p, {marked} vector v), sum({marked} const double v[], double *out)" in work["main.c"]
