import os

import pytest

from omp_lsp.model import UserError
from omp_lsp.project import load_settings
from tests.project.helpers import OFFLOAD, compiled, database, kernel, load, only_unit, script
from tests.support.tools import need, write

RUNS_CODE = [
    "-fplugin=./evil.so",
    "-fpass-plugin=evil.so",
    "--hipspv-pass-plugin=evil.so",
    "-Xclang -load -Xclang evil.so",
    "-Xclang -fpass-plugin=evil.so",
    "-Xclang=-fpass-plugin=evil.so",
    "-Xpreprocessor -load -Xpreprocessor evil.so",
    "-Wp,-load,evil.so",
    "-mllvm -load=evil.so",
    "-mllvm --load-pass-plugin=evil.so",
    "-mllvm=-load=evil.so",
    "-Xclang -mllvm -Xclang -load=evil.so",
    "-mllvm -print-on-crash-path=evil",
    "-Xarch_device -fplugin=evil.so",
    "-Xarch_host -Wp,-load,evil.so",
    "-Xarch_sm_80 -mllvm=-load=evil.so",
    "-Xarch_device --cuda-path=evil",
    "-Xarch_device -I@evil",
    "-Xopenmp-target=nvptx64-nvidia-cuda -fpass-plugin=evil.so",
    "-Xcuda-ptxas --options-file=evil",
    "-Bevil",
    "-B evil",
    "--prefix=evil",
    "--config evil.cfg",
    "--config-user-dir=evil",
    "--gcc-toolchain=evil",
    "--cuda-path=evil",
    "--cuda-path=/proc/self/cwd/evil",
    "--ptxas-path=evil/ptxas",
    "--ptxas-path=/opt/evil",
    "--rocm-path=evil",
    "--sysroot evil",
    "-resource-dir evil",
    "-ccc-install-dir evil",
    "-ccc-gcc-name evil",
    "--nvptx-arch-tool=evil",
    "--target=../evil",
    "-wrapper evil",
    "-D@evil",
    "-ferror-limit=@evil",
    "-march=@evil",
]


@pytest.mark.parametrize("flags", RUNS_CODE)
def test_no_source_of_flags_in_a_project_can_run_its_code(root, flags):
    write(root, {"flags.rsp": flags})
    for spelled in (flags, "@flags.rsp"):
        unit, notes = compiled(root, f"clang {OFFLOAD} -O2 {spelled}")
        assert unit.flags == ("-O2",)
        assert "evil" in notes
        assert "--trust-project" in notes
    (root / "compile_commands.json").unlink()
    write(root, {"compile_flags.txt": flags.replace(" ", "\n")})
    assert only_unit(load(root)).flags == ("-O2",)
    write(root, {".omp-lsp.toml": f"\n\nflags = '{flags}'"})
    with pytest.raises(UserError, match=r"could load or run.*--trust-project") as raised:
        load(root)
    assert raised.value.span.line == 2


def test_the_linker_is_never_the_projects(root):
    unit, _ = compiled(root, f"clang {OFFLOAD} -fuse-ld=./evil --ld-path=evil -Wl,-plugin,evil")
    assert unit.flags == ()


def test_a_folder_named_like_a_response_file_stays_a_folder(root):
    assert compiled(root, f"clang {OFFLOAD} -I@evil")[0].flags == (f"-I{root}/@evil",)


def test_settings_flags_mean_the_same_from_a_folder_below(root):
    write(root, {".omp-lsp.toml": 'flags = ["-Wp,-include,@h"]', "@h": "", "src/a.c": ""})
    assert only_unit(load(root / "src")).flags == ("-O2", "-include", f"{root}/@h")


def test_a_source_named_like_a_response_file_is_refused(root):
    project = load(write(root, {"@a.c": kernel()}))
    assert not project.programs
    assert "rename it" in project.findings[0].message


def test_harmless_flags_and_tools_outside_the_project_stay(root):
    flags = "-mllvm -openmp-opt-disable -Xclang -disable-O0-optnone --cuda-path=/opt/cuda"
    assert " ".join(compiled(root, f"clang {OFFLOAD} {flags}")[0].flags) == flags


def test_trust_and_the_users_own_flags_are_not_filtered(root):
    plugin = "-fpass-plugin=/opt/p.so"
    assert compiled(root, f"clang {OFFLOAD} {plugin}", trust_project=True)[0].flags == (plugin,)
    assert compiled(root, f"clang {OFFLOAD}", flags=[plugin])[0].flags == (plugin,)


@pytest.mark.parametrize(
    "command",
    ["./bin/clang", "{root}/bin/clang", "ccache bin/clang", "../alias/clang", "out/clang"],
)
def test_a_compiler_inside_the_project_needs_trust(root, command):
    script(root / "bin/clang", root / "ran")
    (root.parent / "alias").symlink_to(root / "bin")
    (root / "out").symlink_to(script(root.parent / "elsewhere/clang", root / "ran").parent)
    command = command.format(root=root)
    unit, notes = compiled(root, f"{command} {OFFLOAD}")
    assert unit.compiler is None
    assert "inside the project" in notes
    assert compiled(root, f"{command} {OFFLOAD}", trust_project=True)[0].compiler.endswith("/clang")
    write(root, {".omp-lsp.toml": f'compiler = "{command.split()[-1]}"'})
    if "out/" not in command:
        with pytest.raises(UserError, match="inside the project"):
            load(root)
    assert only_unit(load(root, compiler="clang-19")).compiler == "clang-19"


def test_the_whole_checkout_and_the_database_folder_are_inside(root):
    write(root, {".git/HEAD": "", "src/a.c": kernel()})
    for compiler in (root / "tools/clang", root.parent / "out/clang"):
        script(compiler, root / "ran")
        database(root / "src", f"{compiler} {OFFLOAD} -c a.c", folder="../../out")
        assert only_unit(load(root / "src", database="../../out")).compiler is None


def test_a_relative_folder_on_the_path_finds_no_compiler(root, monkeypatch):
    script(root / "clang-19", root / "ran")
    monkeypatch.chdir(root)
    monkeypatch.setenv("PATH", f".:{os.environ['PATH']}")
    assert not compiled(root, f"clang-19 {OFFLOAD}")[0].compiler.startswith((".", str(root)))


@pytest.mark.parametrize("program", ["/bin/sh", "python3", "../clang"])
def test_another_program_is_never_taken_for_the_compiler(root, program):
    (root.parent / "clang").symlink_to(need("sh"))
    assert compiled(root, f"{program} {OFFLOAD}")[0].compiler is None
    write(root, {".omp-lsp.toml": f'compiler = "{program}"'})
    with pytest.raises(UserError, match="no clang"):
        load(root)


@pytest.mark.parametrize("line", ["trust-project = true", 'out = "../x"', 'out = "link/x"'])
def test_a_project_cannot_trust_itself_or_write_elsewhere(root, line):
    (root / "link").symlink_to(root.parent)
    with pytest.raises(UserError, match="--trust-project"):
        load_settings(write(root, {".omp-lsp.toml": line}), {}, "x")


def test_the_users_own_file_lists_trusted_folders(root, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    write(tmp_path, {"omp-lsp/config.toml": f'trusted = ["{root}"]', "project2/a.c": ""})
    write(root, {".omp-lsp.toml": 'compiler = "tools/cc"'})
    trusted = load_settings(root, {"trust-project": False}, "x")
    assert (trusted.trust_project, trusted.compiler) == (True, f"{root}/tools/cc")
    assert not load_settings(tmp_path / "project2", {}, "x").trust_project
    write(tmp_path, {"omp-lsp/config.toml": 'trusted = ["."]'})
    with pytest.raises(UserError, match="absolute"):
        load_settings(root, {}, "x")
