"""The readers of archives and of bitcode's header, on real libraries and on damaged ones."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from omp_lsp.ir.library import transparent_functions
from omp_lsp.toolchain.archives import modules, release_of
from tests.support.installations import archive, debians
from tests.support.real_build import run
from tests.support.tools import need


@pytest.fixture(scope="module")
def bitcode(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bitcode")
    for release in (16, 19, 22):
        command = ["-c", "-emit-llvm", "-x", "c", "/dev/null", "-o", f"made-by-clang-{release}.bc"]
        run([need(f"clang-{release}"), *command], folder)
    return sorted(folder.iterdir())


def test_bitcode_names_its_release(bitcode):
    assert [release_of(path.read_bytes()) for path in bitcode] == [16, 19, 22]


def test_an_archive_gives_its_bitcode_in_order(bitcode, tmp_path):
    (tmp_path / "odd.txt").write_text("odd")
    archive(tmp_path / "lib.a", [bitcode[0], tmp_path / "odd.txt", *bitcode])
    assert modules(tmp_path / "lib.a", "sm_80") == [p.read_bytes() for p in (bitcode[0], *bitcode)]


@pytest.mark.parametrize(("arch", "vendor"), [("sm_90", "nvptx"), ("gfx90a:xnack+", "amdgpu")])
def test_a_hosts_archive_holds_the_same_runtime_as_the_file_beside_it(arch, vendor):
    folder = debians(19) / "lib"
    own = folder / f"libomptarget-{vendor}-{arch.partition(':')[0]}.bc"
    assert modules(folder / "libomptarget.devicertl.a", arch) == [own.read_bytes()]


STARTS = (b"", b"BC\xc0\xde\x35\x14\0\0\x05\0\0\0\x62", b"!<arch>\n", b"\x10\xff\x10\xad\x01\0\0\0")


@given(st.sampled_from(STARTS), st.binary(max_size=200))
def test_damage_gives_no_exception_and_no_release(tmp_path_factory, start, rest):
    path = tmp_path_factory.getbasetemp() / "damaged"
    path.write_bytes(start + rest)
    assert all(each.startswith(b"BC") for each in modules(path, "sm_80"))
    assert release_of(start + rest) is None


def test_a_function_is_transparent_if_all_that_it_reaches_is():
    def define(name, *lines, linkage=""):
        return (
            f"define {linkage}void @{name}(ptr %p) {{\n"
            + "".join(f"  {x}\n" for x in lines)
            + "}\n"
        )

    first = (
        define("helper", "store i8 0, ptr %p", linkage="internal ")
        + define("writes", "call void @helper(ptr %p)", "call void @writes(ptr %p)")
        + define("on_stack", "store i8 0, ptr addrspace(5) %p", "call void @llvm.trap()")
        + define("through_pointer", "call void %p(ptr @writes)")
        + define("assembly", 'call void asm sideeffect "", ""()')
    )
    second = (
        define("helper", "%n = call i32 (ptr, ...) @absent(ptr %p)", linkage="internal ")
        + define("undefined", "call void @helper(ptr %p)")
        + define("across", "tail call void @writes(ptr %p)")
        + define("across_to_assembly", "call void @assembly(ptr %p)")
    )
    assert transparent_functions([first, second]) == {
        "writes": True,
        "on_stack": False,
        "across": True,
    }
