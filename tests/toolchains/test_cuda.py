"""The choice of a CUDA toolkit, and whether LLVM's runtime would load what it makes."""

import re
import shutil
import struct
from dataclasses import replace

import pytest

from omp_lsp.toolchain import cuda, loading
from omp_lsp.toolchain.compiler import Compiler
from tests.engine.programs import LOOP, NO_LTO, kernel, on_device, program
from tests.support.installations import complete_22
from tests.support.real_build import run
from tests.support.tools import REPOSITORY, cuda_12, kept_wheel, omp_lsp

KERNEL = kernel("step", LOOP)


def llvm_19_loads(image, number):
    """The steps of its CUDA plugin, in `checkMachine` and `isELFCompatible`."""
    kind, machine, flags = struct.unpack_from("<16xHH28xI", image)
    is_executable, has_64_bit_addresses = kind in (2, 3), bool(flags & 0x400)
    return is_executable and machine == 190 and has_64_bit_addresses and flags & 0xFF == number


def test_make_run_ends_with_a_binary_that_loads_and_no_caveat(tmp_path, cuda_13):
    example = shutil.copytree(REPOSITORY / "docs/examples/spmd", tmp_path / "spmd")
    done = omp_lsp(tmp_path, "build", example)
    assert (done.returncode, "note" in done.stdout) == (0, False), done.stdout
    cubin, ptx = sorted(tmp_path.glob(".omp-lsp/bin/*"))
    assert llvm_19_loads(cubin.read_bytes(), 80)
    run([cuda_12() / "bin/ptxas", "--gpu-name", "sm_80", ptx], tmp_path)


def test_a_named_toolkit_is_used_and_its_cubin_is_said_not_to_load(engine, snapshot, cuda_13):
    built = engine.build(snapshot(KERNEL, f"--cuda-path={cuda_13}"))
    assert not llvm_19_loads(built.binaries[0].path.read_bytes(), 80)
    (note,) = built.notes
    assert "cannot load a cubin from CUDA 13" in note
    assert "`--cuda-path`" in note


@pytest.mark.parametrize(("arch", "abi"), [("sm_80", 8), ("sm_70", 7)])
def test_a_current_llvm_keeps_the_users_toolkit_if_it_has_the_gpu(
    engine, snapshot, cuda_13, arch, abi
):
    built = engine.build(snapshot(KERNEL, compiler=complete_22(), arch=arch))
    assert (built.findings, built.notes) == ((), ())
    assert built.binaries[0].path.read_bytes()[8] == abi


def test_a_toolkit_that_cannot_start_is_passed_over(
    engine, snapshot, tmp_path_factory, monkeypatch
):
    folder = tmp_path_factory.mktemp("cuda")
    (folder / "nvvm").symlink_to(cuda_12() / "nvvm")
    for name in ("ptxas", "nvlink"):
        program(folder / "bin" / name, "exit 127")
    monkeypatch.setenv("CUDA_PATH", str(folder))
    assert llvm_19_loads(engine.build(snapshot(KERNEL)).binaries[0].path.read_bytes(), 80)


def test_the_wheels_link_as_nvlink_does_and_their_ptx_assembles(engine, snapshot):
    files = {
        f"{name}.c": f"double gain(int);\nstatic double own(int n) {{ return n * {number}; }}\n"
        + kernel(name, "a[0] = gain(n) + own(n);", LOOP)
        for number, name in enumerate(("first", "second"), 2)
    }
    files["gain.c"] = on_device("double gain(int n) { return n / 2.0; }")
    request = snapshot(files, NO_LTO, f"--cuda-path={kept_wheel('cuda_nvcc')}")
    (ours,) = engine.build(request).binaries
    assert set(re.findall(r"\.entry (\w+)", ours.assembly.read_text())) == set(ours.resources)
    run([cuda_12() / "bin/ptxas", "--gpu-name", "sm_80", ours.assembly], request.root)
    settings = replace(request.settings, flags=(NO_LTO, f"--cuda-path={cuda_12()}"))
    (theirs,) = engine.build(replace(request, settings=settings)).binaries
    assert len(ours.resources) == 2
    assert ours.resources == theirs.resources


def test_ptx_is_no_newer_than_a_toolkit_with_no_header_reads(engine, snapshot, tmp_path_factory):
    """Clang takes such a toolkit for the latest that it knows."""
    folder = tmp_path_factory.mktemp("cuda")
    (folder / "include").mkdir()
    (folder / "nvvm").symlink_to(cuda_12() / "nvvm")
    older = """sed "s/current version is '8.8'/current version is '8.2'/" """
    ptxas = cuda_12() / "bin/ptxas"
    program(
        folder / "bin/ptxas", f'said=$({ptxas} "$@" 2>&1); s=$?; echo "$said" | {older}; exit $s'
    )
    (folder / "bin/nvlink").symlink_to(cuda_12() / "bin/nvlink")
    (binary,) = engine.build(snapshot(KERNEL, f"--cuda-path={folder}")).binaries
    assert ".version 8.2\n" in binary.assembly.read_text()


@pytest.mark.parametrize(
    ("version", "accepted"),
    [
        ("17.0.6", ["12:80", "13:80", "12:100"]),
        ("18.1.8", ["12:80"]),
        ("20.1.8", ["12:80"]),
        ("21.1.0", ["12:80", "12:100"]),
        ("21.1.2", ["12:80", "13:80", "12:100"]),
    ],
)
def test_which_release_takes_which_header(tmp_path, version, accepted):
    (tmp_path / "empty.ptx").write_text(".version 6.3\n.target sm_75\n.address_size 64\n")

    def header(name):
        release, number = name.split(":")
        ptxas = kept_wheel("cu13" if release == "13" else "cuda_nvcc") / "bin/ptxas"
        run([ptxas, "--gpu-name", f"sm_{number}", "empty.ptx", "-o", "cubin"], tmp_path)
        return (tmp_path / "cubin").read_bytes()

    compiler = Compiler("clang", tmp_path, version, tmp_path, "")
    names = ("12:80", "13:80", "12:100")
    assert [name for name in names if loading.accepts(compiler, header(name))] == accepted
    assert "clang 22" in cuda.way_to_load("sm_100", ())
