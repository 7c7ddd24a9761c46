import re
from dataclasses import replace

import pytest
from elftools.elf.elffile import ELFFile

from omp_lsp.toolchain import cuda
from tests.engine.programs import LOOP, NO_LTO, covered, kernel, on_device, verdicts
from tests.support.tools import write

FILES = {
    "main.c": "double gain(int);\n" + kernel("step", "a[0] = gain(n);", LOOP),
    "gain.c": on_device("double gain(int n) { return n / 2.0; }"),
}
MATH = "#include <math.h>\n" + kernel("wave", "a[0] = sin(a[1]);", LOOP)


def functions(path):
    with path.open("rb") as file:
        symbols = ELFFile(file).get_section_by_name(".symtab").iter_symbols()
        return {s.name for s in symbols if s["st_info"]["type"] == "STT_FUNC" and s["st_size"]}


@pytest.fixture
def without_toolkit(monkeypatch):
    """Leaves NVIDIA's wheels, or with `wheels=False` nothing at all."""

    def hide(wheels):
        folders = [f for f in cuda._folders() if wheels and "site-packages" in str(f)]
        monkeypatch.setattr(cuda, "_folders", lambda: iter(folders))
        monkeypatch.setattr(cuda, "search_path", lambda: "/nonexistent")

    return hide


@pytest.mark.parametrize(
    ("arch", "flags", "suffixes"),
    [
        ("sm_80", (), (".cubin", ".ptx")),
        ("sm_90", (NO_LTO,), (".cubin", ".ptx")),
        ("gfx90a", (), (".hsaco", ".s")),
    ],
    ids=str,
)
def test_a_binary_holds_the_kernel(engine, snapshot, arch, flags, suffixes):
    request = snapshot(FILES, *flags, arch=arch)
    built = engine.build(request)
    assert not built.failed, built.findings
    (binary,), (record,) = built.binaries, engine.analyze(request).report.kernels
    assert (binary.path.suffix, binary.assembly.suffix) == suffixes
    assert binary.path.parent == request.root / ".omp-lsp" / "bin"
    assert record.symbol in functions(binary.path)
    assert record.symbol in binary.assembly.read_text()
    assert binary.resources[record.symbol].registers > 0
    assert (request.root / ".omp-lsp" / ".gitignore").read_text() == "*\n"


@pytest.mark.parametrize(
    ("arch", "flags"), [("sm_80", ()), ("sm_80", (NO_LTO,)), ("gfx90a", ())], ids=str
)
def test_an_undefined_symbol_stands_on_its_call_and_keeps_the_last_binary(
    engine, snapshot, arch, flags
):
    request = snapshot(FILES, *flags, arch=arch)
    (good,) = engine.build(request).binaries
    before = {path: path.read_bytes() for path in good.path.parent.iterdir()}
    write(request.root, {"gain.c": "double gain(int n) { return n; }\n"})
    built = engine.build(request)
    assert built.failed
    assert [(f.code, covered(f.span)) for f in built.findings] == [("undefined-symbol", "gain")]
    assert [(each.path, each.fresh) for each in built.binaries] == [(good.path, False)]
    assert {path: path.read_bytes() for path in good.path.parent.iterdir()} == before
    assert not engine.analyze(request).report.failed


def test_nvidias_wheels_are_enough(engine, snapshot, without_toolkit):
    without_toolkit(wheels=True)
    built = engine.build(snapshot(MATH))
    assert not built.failed, built.findings
    assert any("wave" in name for name in functions(built.binaries[0].path))


@pytest.mark.parametrize("flags", [(), (NO_LTO,)], ids=["lto", "apart"])
def test_with_no_cuda_check_works_and_build_writes_ptx(engine, snapshot, without_toolkit, flags):
    without_toolkit(wheels=False)
    request = snapshot(MATH + "void opaque(void);\n" + kernel("slow", "opaque();", LOOP), *flags)
    report = engine.analyze(request).report
    assert verdicts(report) == {"wave": "spmdized", "slow": "generic/fallback"}
    assert {each.certainty for each in report.kernels} == {"compiled"}
    built = engine.build(request)
    assert built.binaries[0].path is None
    assert re.search(r"\.entry \w+wave", built.binaries[0].assembly.read_text())
    assert "pip install" in built.findings[0].message


def test_a_build_uses_unsaved_text_and_the_named_folder(engine, snapshot, tmp_path_factory):
    out = tmp_path_factory.mktemp("out")
    request = snapshot(kernel("saved", LOOP), out=out)
    edited = replace(request, buffers={request.root / "main.c": kernel("edited", LOOP).encode()})
    (binary,) = engine.build(edited).binaries
    assert binary.path.parent == out
    assert any("edited" in name for name in functions(binary.path))
    assert not (request.root / ".omp-lsp").exists()


@pytest.mark.parametrize(
    ("arch", "statement", "token"),
    [("sm_80", "a[0] = table[n];", "table"), ("gfx90a", 'printf("%d", n);', "printf")],
)
def test_what_is_not_a_plain_call_is_placed_too(engine, snapshot, arch, statement, token):
    source = "#include <stdio.h>\n" + on_device("extern double table[8];")
    built = engine.build(snapshot(source + kernel("step", statement, LOOP), arch=arch))
    assert [(f.code, covered(f.span)) for f in built.findings] == [("undefined-symbol", token)]
