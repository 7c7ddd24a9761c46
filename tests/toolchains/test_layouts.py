"""The device's libraries are those that the driver would use, wherever they are installed."""

import shutil

import pytest

from tests.engine.builds import errors, tokens
from tests.engine.programs import LOOP, NO_LTO, kernel, program, verdicts
from tests.support.installations import (
    AMDGCN,
    NVPTX,
    add_runtime_22,
    archive,
    debians,
    link_all,
    place_clang,
    place_complete_22,
)
from tests.support.real_build import real_build, run
from tests.support.tools import write

HOOK = 'static void hook(void) { __asm__ volatile("" ::: "memory"); }\n'
BLOCKED = HOOK + kernel("step", "hook();", LOOP)


def certainties(report):
    return {each.certainty for each in report.kernels}


def assert_final_and_built(engine, analysis):
    assert verdicts(analysis.report) == {"step": "generic/fallback"}
    assert certainties(analysis.report) == {"compiled"}
    built = engine.build(analysis.snapshot)
    assert not built.failed, built.findings


@pytest.mark.parametrize(("arch", "flags"), [("sm_80", [NO_LTO]), ("gfx90a", [])], ids=str)
def test_under_the_host_triple_once_it_is_installed(engine, analyze, tmp_path_factory, arch, flags):
    prefix = tmp_path_factory.mktemp("llvm")
    clang = place_clang(19, prefix)
    assert certainties(analyze(BLOCKED, *flags, compiler=clang, arch=arch).report) == {"predicted"}
    triple = run([clang, "-dumpmachine"], prefix).stdout.strip()
    link_all(prefix / "lib" / triple, debians(19).glob(f"lib/libomptarget-*-{arch}.bc"))
    assert_final_and_built(engine, analyze(BLOCKED, *flags, compiler=clang, arch=arch))


def test_the_hosts_archive_alone_serves_a_link(engine, analyze, tmp_path_factory):
    prefix = tmp_path_factory.mktemp("llvm")
    clang = place_clang(19, prefix)
    link_all(prefix / "lib", [debians(19) / "lib/libomptarget.devicertl.a"])
    assert_final_and_built(engine, analyze(BLOCKED, compiler=clang))


def test_under_the_gpu_triple_a_link_takes_the_archive(engine, analyze, tmp_path_factory):
    prefix = tmp_path_factory.mktemp("llvm")
    clang = place_clang(22, prefix)
    add_runtime_22(prefix, NVPTX)
    (prefix / "lib" / NVPTX / "libomptarget-nvptx.bc").unlink()
    assert_final_and_built(engine, analyze(BLOCKED, compiler=clang))


def test_under_the_new_amd_triple(engine, analyze, tmp_path_factory):
    """No clang that can be installed has that triple yet, so this one's link line is reworded."""
    prefix, new = tmp_path_factory.mktemp("llvm"), "amdgpu-amd-amdhsa"
    clang = place_complete_22(prefix)
    (prefix / "lib" / AMDGCN).rename(prefix / "lib" / new)
    assert certainties(analyze(BLOCKED, compiler=clang, arch="gfx90a").report) == {"predicted"}
    reword = f"s/--device-linker={AMDGCN}=/--device-linker={new}=/g"
    later = program(prefix / "later/clang", f'{clang} "$@" 2>&1 | sed "{reword}"')
    assert_final_and_built(engine, analyze(BLOCKED, compiler=str(later), arch="gfx90a"))


@pytest.mark.parametrize(
    ("release", "arch", "flags"),
    [(16, "sm_80", [NO_LTO]), (22, "gfx90a", [])],
    ids=str,
)
def test_another_releases_runtime_is_refused(engine, analyze, monkeypatch, release, arch, flags):
    monkeypatch.setenv("LIBRARY_PATH", str(debians(19) / "lib"))
    analysis = analyze(BLOCKED, *flags, compiler=f"clang-{release}", arch=arch)
    assert certainties(analysis.report) == {"predicted"}
    assert any(f"runtime of LLVM 19, not {release}" in note for note in analysis.report.notes)
    assert "no OpenMP device runtime" in engine.build(analysis.snapshot).findings[0].message


def test_a_compilers_own_runtime_wins_over_a_stranger(analyze, tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("stranger")
    shutil.copy(debians(22) / "bin/clang", folder / "libomptarget-nvptx-sm_80.bc")
    monkeypatch.setenv("LIBRARY_PATH", str(folder))
    report = analyze(BLOCKED, NO_LTO).report
    assert certainties(report) == {"compiled"}
    assert any("is no device runtime" in note for note in report.notes)


C_LIBRARY = {
    "malloc.c": "char *heap_take(unsigned long);\n"
    "void *malloc(unsigned long n) { return heap_take(n); }",
    "heap.c": "static char heap[4096]; static unsigned long used;\n"
    "char *heap_take(unsigned long n) { return heap + __atomic_fetch_add(&used, n, 0); }",
    "rand.c": "static int seed; int rand(void) { return seed = seed * 5 + 1; }",
    "puts.c": 'int puts(const char *s) { __asm__ volatile("" :: "r"(*s) : "memory"); return 0; }',
    "unused.c": "int nowhere(void); int getchar(void) { return nowhere(); }",
}
USES = (
    "#include <stdio.h>\n#include <stdlib.h>\n"
    + HOOK
    + kernel("allocates", "a[1] = (long)malloc(8 * n);", LOOP)
    + kernel("writes", 'puts("");', LOOP)
    + kernel("both", "a[1] = rand();", "hook();", LOOP)
)


def c_library(clang, folder):
    """Its members as bitcode. Neither Debian nor conda-forge has LLVM's own for a GPU."""
    write(folder, C_LIBRARY)
    command = [clang, f"--target={NVPTX}", "-march=sm_80", "-O2", "-ffreestanding", "-nogpulib"]
    run([*command, "-w", "-flto", "-c", *C_LIBRARY], folder)
    return sorted(folder.glob("*.o"))


@pytest.fixture(scope="module")
def with_c_library(tmp_path_factory):
    prefix = tmp_path_factory.mktemp("llvm")
    clang = place_complete_22(prefix)
    archive(prefix / "lib" / NVPTX / "libc.a", c_library(clang, prefix / "source"))
    archive(prefix / "lib" / NVPTX / "libm.a", [])
    (prefix / "include" / NVPTX).mkdir(parents=True)
    return clang


def test_a_c_library_changes_the_verdicts_as_it_does_the_builds(analyze, with_c_library):
    analysis = analyze(USES, compiler=with_c_library)
    real = real_build(analysis.snapshot.root, clang=with_c_library).verdicts
    ours = {(k.function, k.span.line): (k.mode, k.state_machine) for k in analysis.report.kernels}
    assert ours == real
    assert verdicts(analysis.report)["allocates"] == "spmdized"
    causes = [finding.subject for finding in analysis.report.findings if finding.code == "OMP121"]
    assert (causes, errors(analysis.report)) == (["assembly", "puts"], [])

    report = analyze(USES, "-nogpulibc", compiler=with_c_library).report
    assert verdicts(report)["allocates"] == "generic/fallback"
    assert tokens(errors(report)) == ["puts", "rand"]


@pytest.mark.parametrize("flags", [(), (NO_LTO,)], ids=["lto", "apart"])
def test_only_what_the_c_library_lacks_is_undefined(engine, snapshot, with_c_library, flags):
    def build(call):
        source = "#include <stdlib.h>\n" + kernel("step", LOOP.replace("+= 1", f"= {call}"))
        return engine.build(snapshot(source, *flags, compiler=with_c_library))

    assert not build("rand()").failed
    assert tokens(build("rand() + lrand48()").findings) == ["lrand48"]


def test_the_c_library_of_llvm_19_is_in_a_hosts_archive(engine, analyze, tmp_path_factory):
    prefix = tmp_path_factory.mktemp("llvm")
    clang, folder = place_clang(19, prefix), prefix / "source"
    link_all(prefix / "lib", debians(19).glob("lib/libomptarget-nvptx-sm_80.bc"))
    for member in c_library(clang, folder):
        image = f"--image=file={member},triple={NVPTX},arch=generic"
        run([prefix / "bin/clang-offload-packager", image, "-o", "image"], folder)
        embed = ["-Xclang", "-fembed-offload-object=image", "-c", "-x", "c", "/dev/null"]
        run([clang, *embed, "-o", member.with_suffix(".host")], folder)
    archive(prefix / "lib/libcgpu-nvptx.a", sorted(folder.glob("*.host")))
    analysis = analyze(USES, "-gpulibc", compiler=clang)
    assert (verdicts(analysis.report)["allocates"], errors(analysis.report)) == ("spmdized", [])
    assert not engine.build(analysis.snapshot).failed
