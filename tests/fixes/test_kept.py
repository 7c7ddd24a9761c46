"""Verified fixes are kept in the cache, and only for as long as they hold."""

from omp_lsp.engine import Engine
from omp_lsp.model import Settings, Snapshot
from tests.fixes.helpers import kernel, library
from tests.support.tools import need, write


def offered(work):
    fixes = work.engine.fixes_of(work.analysis, work.findings("OMP121"))
    return [(fix.safety, fix.title) for each in fixes.values() for fix in each]


def test_an_unchanged_project_needs_no_trial_and_a_change_to_any_file_does(program, edited):
    files = library("double weight(int i);", "double weight(int i) { return i; }", "")
    files["main.c"] += kernel("w = weight(n);") + "int main(void) { return 0; }\n"
    work = program(files)
    ((safety, title),) = offered(work)
    assert safety == "safe"
    assert edited
    edited.clear()
    with Engine() as work.engine:
        assert offered(work.analyze()) == [(safety, title)]
        assert not edited
        # No compile of this build sees the change.
        hidden = "\n#ifdef COUNT\nstatic int calls; calls++;\n#endif\nreturn i;"
        write(work.folder, {"library.c": work["library.c"].replace("return i;", hidden)})
        assert [safety for safety, _ in offered(work.analyze())] == ["unsafe"]


def test_arrays_of_one_name_share_a_trial(engine, tmp_path, edited):
    function = (
        "double f{}(void) {{ double a[9] = {{0}};\n"
        "#pragma omp target map(to : a)\na[0] += 1;\nreturn a[0]; }}\n"
    )
    calls = " + ".join(f"f{n}()" for n in range(6))
    source = "".join(map(function.format, range(6))) + f"int main(void) {{ return {calls}; }}\n"
    folder = write(tmp_path.resolve(), {"main.c": source})
    analysis = engine.analyze(Snapshot((folder,), folder, Settings(need("clang-19"), ("sm_80",))))
    fixes = engine.fixes_of(analysis, analysis.report.findings)
    assert [len(each) for each in fixes.values()] == [1] * 6
    assert len(edited) == 1
