"""With no CUDA toolkit, the PTX version is one that the architecture accepts."""

import re

import pytest

from omp_lsp.toolchain.gpu import least_ptx
from tests.engine.programs import LOOP, kernel
from tests.support.real_build import llvm_folder, run
from tests.support.tools import cuda_12, write


def test_the_ptx_version_is_enough_for_every_architecture_of_llvm(tmp_path):
    llc = [llvm_folder("clang-22") / "bin/llc", "-mtriple=nvptx64", "empty.ll", "-o", "-"]
    write(tmp_path, {"empty.ll": ""})
    known = set(
        re.findall(
            r"^  (sm_(?:[89]\d|\d{3})[af]?) ", run([*llc, "-mcpu=help"], tmp_path).stderr, re.M
        )
    )
    assert {"sm_103", "sm_110", "sm_121"} <= known
    for arch in known:
        needed = re.search(r"\.version (\d+)\.(\d)", run([*llc, f"-mcpu={arch}"], tmp_path).stdout)
        assert least_ptx(arch) >= int(needed[1] + needed[2]), arch


@pytest.mark.parametrize("arch", ["sm_103", "sm_110", "sm_121"])
def test_the_newest_gpus_need_no_toolkit(analyze, arch):
    flags = ("--cuda-path=/nowhere",)
    report = analyze(kernel("step", LOOP), *flags, lto=(), compiler="clang-22", arch=arch).report
    assert [each.arch for each in report.kernels] == [arch]


@pytest.mark.parametrize("arch", ["sm_88", "sm_110"])
def test_a_toolkit_that_is_older_than_the_gpu_does_not_stop_a_check(analyze, arch):
    flag = f"--cuda-path={cuda_12()}"
    report = analyze(kernel("step", LOOP), flag, lto=(), compiler="clang-22", arch=arch).report
    assert (report.failed, len(report.kernels)) == (False, 1)
