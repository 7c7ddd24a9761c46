import dataclasses

import pytest

from omp_lsp.model import FailOn, Settings, UserError
from omp_lsp.project import load_settings
from omp_lsp.project.config.values import READERS
from tests.support.tools import REPOSITORY, write


def settings(root, text, **overrides):
    write(root, {".omp-lsp.toml": text})
    return load_settings(root, overrides, "the command line")


def test_nothing_given_means_the_defaults(root):
    assert load_settings(root, {"jobs": None, "compiler": "", "arch": []}, "x") == Settings()


def test_every_field_has_a_documented_key():
    names = {field.name.replace("_", "-") for field in dataclasses.fields(Settings)}
    names.remove("compiler-origin")  # It says where `compiler` was set, and is no setting itself.
    assert names == set(READERS)
    page = (REPOSITORY / "docs/settings.md").read_text()
    assert [name for name in names if f"| `{name}` |" not in page] == []


def test_the_nearest_file_is_read_with_paths_from_its_folder(root):
    write(root, {"src/deep/a.c": ""})
    settings(
        root,
        """
        compiler = "clang-19"
        arch = "sm_90, gfx90a:xnack+"
        flags = ["-I", "inc", "-DX=a b"]
        database = "out/gpu"
        fail-on = "error"
        timeout = 30
        [programs]
        solver = ["src/*.c"]
        """,
    )
    assert load_settings(root / "src/deep/a.c", {}, "x") == Settings(
        compiler="clang-19",
        arch=("sm_90", "gfx90a:xnack+"),
        flags=(f"-I{root}/inc", "-DX=a b"),
        database=root / "out/gpu",
        fail_on=FailOn.ERROR,
        timeout=30.0,
        programs=(("solver", (f"{root}/src/*.c",)),),
    )


@pytest.mark.parametrize("key", ["fail-on", "fail_on", "failOn"])
def test_overrides_win_and_their_flags_come_last(root, key):
    text = 'fail-on = "error"\nno-cache = true\nflags = ["-O1"]\njobs = 3'
    merged = settings(root, text, **{key: "never", "flags": "-O3 '-DA=b c'", "no-cache": False})
    assert (merged.fail_on, merged.no_cache, merged.jobs) == (FailOn.NEVER, False, 3)
    assert merged.flags == ("-O1", "-O3", "-DA=b c")


def test_paths_in_overrides_start_from_the_base(root, tmp_path):
    given = load_settings(root, {"out": "bin", "compiler": "llvm/clang"}, "x", tmp_path)
    assert (given.out, given.compiler) == (tmp_path / "bin", f"{tmp_path}/llvm/clang")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('archs = ["sm_80"]', "did you mean `arch`?"),
        ("[program]", "did you mean `programs`?"),
        ("zzz = 1", "use one of `compiler`"),
        ('arch = ["sm80"]', "unknown architecture `sm80`"),
        ("arch = 80", "must be a list of strings, not 80"),
        ('format = "jsno"', "did you mean `json`?"),
        ('"fail-on" = "warn"', "did you mean `warning`?"),
        ("jobs = 0", "a whole number from 1"),
        ("jobs = true", "not true"),
        ("timeout = nan", "above 0"),
        ('no-cache = "yes"', "true or false"),
        ('flags = "-DA=\'b"', "never closed"),
        ('flags = ["-O2 -DX"]', "several flags"),
        ('flags = ["-I"]', "without its value"),
        ('out = "a\\u0000"', "null characters"),
        ('programs = ["a.c"]', "must be a table"),
        ('programs."../x" = ["a.c"]', "has the name `../x`"),
        ("compiler = clang", "not valid TOML"),
        ('arch = ["sm_80"', "not valid TOML"),
    ],
)
def test_a_mistake_gets_its_file_line_and_cause(root, line, cause):
    with pytest.raises(UserError) as raised:
        settings(root, f"# arch, jobs\nselect = []\n{line}\n")
    assert cause in raised.value.message
    assert (raised.value.span.path, raised.value.span.line) == (root / ".omp-lsp.toml", 3)


def test_a_mistake_in_overrides_names_their_origin(root):
    with pytest.raises(UserError, match="`complier` in initializationOptions; did you mean `comp"):
        load_settings(root, {"complier": "clang"}, "initializationOptions")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "latin-1"])
def test_a_file_from_another_editor_reads_the_same(root, encoding):
    assert settings(root, "# café\r\njobs = 2".encode(encoding)).jobs == 2


def test_an_oversized_or_special_file_is_refused(root):
    with pytest.raises(UserError, match="limit of 4 MiB"):
        settings(root, b"#" * (5 << 20))
    (root / ".omp-lsp.toml").unlink()
    (root / ".omp-lsp.toml").symlink_to("/dev/zero")
    with pytest.raises(UserError, match="not a regular file"):
        load_settings(root, {}, "x")
