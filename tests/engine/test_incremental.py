"""After any run of edits, a long-lived engine says what one with no cache or preamble says."""

import random
from dataclasses import replace
from unittest.mock import Mock

from omp_lsp.analysis.fixpoint import Verdict
from omp_lsp.engine import Engine
from omp_lsp.engine.compiling import preambles
from omp_lsp.engine.linking import links, schedule
from omp_lsp.engine.supply import components
from omp_lsp.model import Mode, Settings, Snapshot
from tests.engine.programs import LOOP, NO_LTO, WITH_LTO, kernel, on_device, verdicts
from tests.support.tools import need, write

STEPS = 16
DECLARATIONS = "double gain(int);\nvoid opaque(void);\n"
FLAGS = [(), (NO_LTO,), ("-DEXTRA=opaque()",), ("-O1",)]


def header(chance):
    clause = chance.choice(["no_openmp", "ext_spmd_amenable", "no_openmp_routines"])
    work = chance.choice(["opaque()", "a[1] = 2", "a[1] = gain(n)"])
    return (
        f"#pragma omp begin assumes {clause}\n{DECLARATIONS}#pragma omp end assumes\n"
        f"#ifdef IDLE\n#define WORK\n#else\n#define WORK {work}\n#endif\n"
        "#ifndef EXTRA\n#define EXTRA\n#endif\n"
    )


def main(chance):
    statement = chance.choice(["WORK;", "WORK;", "a[0] = gain(n);", "a[0] = std::abs(n);", "(;"])
    # With the same lines, `used` decides whether there is a second kernel at all.
    second = chance.choice(["", "static "]) + kernel("second", "opaque();")
    head = chance.choice(["", "", "#define IDLE\n"])
    head += '#include <cstdlib>\n#include "shared.h"\n' + "\n" * chance.choice([0, 0, 0, 2])
    return head + kernel("first", statement, "EXTRA;", LOOP) + second


def callee(chance):
    body = chance.choice(["return n;", "opaque(); return n;", "static int k; return k += n;"])
    return '#include "shared.h"\n' + on_device(f"double gain(int n) {{ {body} }}")


WRITERS = {
    "main.cpp": main,
    "gain.cpp": callee,
    "include/shared.h": header,
    # This one hides the other, once it exists.
    "shared.h": header,
}


def test_random_edits(engine, tmp_path, monkeypatch):
    chance, folder = random.Random(1), tmp_path.resolve()
    write(folder, {name: WRITERS[name](chance) for name in list(WRITERS)[:3]})
    buffers, flags, seen = {}, (), set()
    for _ in range(STEPS):
        name = chance.choices([*WRITERS, "flags", "remove"], [4, 2, 3, 2, 1, 1])[0]
        if name == "flags":
            flags = chance.choice(FLAGS)
        elif name == "remove":
            (folder / "shared.h").unlink(missing_ok=True)
            buffers.pop(folder / "shared.h", None)
        elif (folder / name).exists() and chance.random() < 0.5:
            buffers[folder / name] = WRITERS[name](chance).encode()
        else:
            write(folder, {name: WRITERS[name](chance)})
            buffers.pop(folder / name, None)
        flags = (f"-I{folder}/include", WITH_LTO, *flags)
        settings = Settings(need("clang-19"), ("sm_80",), flags, jobs=2)
        request = Snapshot((folder,), folder, settings, dict(buffers), (folder / "main.cpp",))
        report = engine.analyze(request).report
        with Engine() as fresh:
            alone = replace(request, settings=replace(settings, no_cache=True, jobs=1))
            with monkeypatch.context() as plainly:
                plainly.setattr(preambles, "obtain", lambda *_: None)
                assert report == fresh.analyze(alone).report
        seen.add(str(verdicts(report)))
    assert len(seen) >= 3


def test_linking_components_apart_changes_no_answer(snapshot, monkeypatch):
    files = {"shared.h": DECLARATIONS, "gain.c": on_device("double gain(int n) { return n; }")}
    for number, statement in enumerate(["a[0] = gain(n);", "opaque();", "opaque();", "a[0] = 1;"]):
        files[f"k{number}.c"] = '#include "shared.h"\n' + kernel(f"k{number}", statement, LOOP)
    request, reports = snapshot(files), []
    for size in (schedule.LINK_BATCH, 2):
        monkeypatch.setattr(schedule, "LINK_BATCH", size)
        with Engine() as engine:
            reports.append(engine.analyze(request).report)
    assert reports[0] == reports[1]
    assert sorted(verdicts(reports[0]).values()) == ["generic/fallback"] * 2 + ["spmdized"] * 2


def test_files_that_share_the_runtimes_locks_are_linked_together(analyze, monkeypatch):
    monkeypatch.setattr(schedule, "LINK_BATCH", 1)
    locking = "omp_set_lock((omp_lock_t *)a); a[1] += 1; omp_unset_lock((omp_lock_t *)a);"
    files = {
        "a.c": "#include <omp.h>\n" + kernel("inside", f"#pragma omp parallel\n{{ {locking} }}"),
        "b.c": "#include <omp.h>\n" + kernel("outside", locking, LOOP, construct="target"),
    }
    assert verdicts(analyze(files).report) == {"inside": "spmd", "outside": "generic/custom"}


def test_programs_that_share_their_device_code_are_examined_and_linked_once(snapshot, monkeypatch):
    work = []
    for module, name in ((links, "outcome_of"), (components, "analyze_kernels")):
        real = getattr(module, name)
        monkeypatch.setattr(module, name, lambda *a, n=name, f=real: work.append(n) or f(*a))
    mains = {f"run{n}.c": f"int main(void) {{ return {n}; }}\n" for n in range(3)}
    with Engine() as engine:
        request = snapshot({**mains, "step.c": DECLARATIONS + kernel("step", "opaque();", LOOP)})
        report = engine.analyze(request).report
    assert [each.program for each in report.kernels] == ["run0", "run1", "run2"]
    assert sorted(work) == ["analyze_kernels", "outcome_of"]


def test_programs_that_share_a_file_each_get_their_own_data_findings(analyze):
    step = "void step(int *a) {\n#pragma omp target map(to : a[0 : 1])\na[0] = 1;\n}\n"
    main = "void step(int *a);\nint main(void) {{ int a[1] = {{0}}; step(a); return {}; }}\n"
    files = {f"run{n}.c": main.format(result) for n, result in enumerate(("0", "a[0]", "2"))}
    findings = analyze({**files, "step.c": step}, jobs=1, select=("lost-result",)).report.findings
    places = {span.path.name for f in findings for span in (f.span, *(r.span for r in f.related))}
    assert places == {"run1.c", "step.c"}


def test_a_conversion_that_we_did_not_expect_is_traced_all_the_same(analyze, monkeypatch):
    monkeypatch.setattr(links, "Solution", lambda _: Mock(verdict=lambda _: Verdict(Mode.GENERIC)))
    loop = LOOP.replace("for\n", "for firstprivate(id)\n").replace("a[i] += 1", "a[i + 1] = id")
    racy = kernel("step", "double id = *a + gain(1);", "*a = id;", loop)
    files = {"step.c": DECLARATIONS + racy, "gain.c": on_device("double gain(int i) { return i; }")}
    report = analyze(files).report
    assert verdicts(report) == {"step": "spmdized"}
    assert "unsafe-conversion" in {each.code for each in report.findings}
