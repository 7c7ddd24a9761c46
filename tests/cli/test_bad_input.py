"""Bad input and hostile surroundings, through the real command."""

import contextlib
import json
import os
import pty
import signal
import subprocess
import time

import psutil
import pytest

from tests.cli.programs import KERNEL, OPAQUE, WHOLE, codes, contents
from tests.support.tools import OMP_LSP, check_json, need, omp_lsp, write


@pytest.fixture
def project(tmp_path):
    need("clang-19")
    return write(tmp_path / "project", OPAQUE)


def stall(project):
    """Make the real compiler wait for ever, on a header that is a pipe."""
    os.mkfifo(project / "never.h")
    write(project, {"main.c": '#include "never.h"\n' + KERNEL})
    return project / "never.h"


def once_read(pipe, process):
    """The pipe's writing end, as soon as a compiler waits at the other."""
    while process.poll() is None:
        with contextlib.suppress(OSError):
            return open(os.open(pipe, os.O_WRONLY | os.O_NONBLOCK), "wb")
        time.sleep(0.02)
    pytest.fail("the command ended before a compiler read the header")


def refusal(folder, *arguments, env=None):
    done = omp_lsp(folder, "check", "--format", "json", "--fail-on", "never", *arguments, env=env)
    report = json.loads(done.stdout)
    assert (done.returncode, report["failed"]) == (2, True)
    error = next(each for each in report["diagnostics"] if each["severity"] == "error")
    assert error["message"].split("\n")[0] in done.stderr
    assert "internal error" not in done.stderr
    return error


def test_a_syntax_error_hides_no_other_finding_and_stops_every_write(project):
    before = contents(write(project, {"broken.c": KERNEL.replace("step", "x").replace("k;", "k")}))
    writes = "--fix", "--unsafe-fixes", "--write-baseline", "base.json"
    report = check_json(project, *writes, status=[2])
    assert {"compile-error", "OMP121"} <= set(codes(report))
    assert (report["diagnostics"][0]["file"], report["diagnostics"][0]["line"]) == ("broken.c", 9)
    done = omp_lsp(project, "check", "--diff", "--unsafe-fixes", "--ignore", "compile-error")
    assert (done.returncode, done.stdout, "broken.c:9" in done.stderr) == (2, "", True)
    assert contents(project) == before


def test_a_missing_header(project):
    (project / "scale.h").unlink()
    error = refusal(project)
    assert (error["code"], error["line"], "scale.h" in error["message"]) == (
        "compile-error",
        1,
        True,
    )


@pytest.mark.parametrize(
    ("line", "flag"),
    [
        ("int first(void) { return second(); }", "-Wno-implicit-function-declaration"),
        ("int total;\n#pragma omp declare target enter(total)", "-fopenmp-version=52"),
    ],
)
def test_a_compile_error_names_the_flag_that_ends_it(project, line, flag):
    write(project, {"main.c": f"{line}\n"})
    assert f"`-- {flag}`" in refusal(project)["message"]
    check_json(project, "--", flag, status=[0])


@pytest.mark.parametrize("flag", ["-std=c3", "-includeabsent.h", "-D1"])
def test_a_bad_flag_is_blamed_once_and_the_sources_are_not(project, flag):
    done = omp_lsp(write(project, WHOLE), "check", "--", flag)
    assert (done.returncode, done.stdout.count("rejects the flags")) == (2, 1)
    assert " --> main.c\n --> scale.c\n" in done.stdout


def test_no_compiler(project):
    assert "no-such-clang" in refusal(project, "--compiler", "no-such-clang")["message"]


@pytest.mark.parametrize("arch", ["pentium", "sm_19"])
def test_an_unknown_architecture(project, arch):
    assert arch in refusal(project, "--arch", arch)["message"]


def test_a_compiler_that_crashes(project):
    error = refusal(write(project, {"main.c": KERNEL + "#pragma clang __debug crash\n"}))
    assert (error["file"], "crashed" in error["message"]) == ("main.c", True)


def test_a_compiler_that_hangs(project):
    stall(project)
    assert "`--timeout`" in refusal(project, "--timeout", "2")["message"]


def test_a_folder_with_no_sources_and_a_path_that_is_not_there(tmp_path):
    assert "source" in refusal(tmp_path)["message"]
    assert "absent.c" in refusal(tmp_path, "absent.c")["message"]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_leaves_no_process_and_no_file(project, tmp_path, number):
    header, scratch = stall(project), tmp_path / "scratch"
    scratch.mkdir()
    process = subprocess.Popen(
        [*OMP_LSP, "check"],
        cwd=project,
        env={**os.environ, "TMPDIR": str(scratch)},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        # A shell starts background jobs, such as this suite, with SIGINT ignored.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    with process, once_read(header, process):
        children = psutil.Process(process.pid).children(recursive=True)
        process.send_signal(number)
        out, err = process.communicate()
    assert (process.returncode, out) == (128 + number, "")
    assert all(line.endswith(" s)") for line in err.splitlines()), "only progress is said"
    assert children
    for child in children:
        with contextlib.suppress(psutil.NoSuchProcess):
            while child.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.02)
    assert os.listdir(scratch) == []


def test_output_that_is_ascii_closed_or_full(project):
    write(project, {"main.c": KERNEL.replace("double k", "/* 日本 */ double k")})
    done = omp_lsp(project, "check", env={"PYTHONIOENCODING": "ascii"})
    assert (done.returncode, done.stdout.isascii(), "\\u65e5" in done.stdout) == (1, True, True)

    def check_into(output):
        command = [*OMP_LSP, "check"]
        done = subprocess.run(
            command, cwd=project, stdout=output, stderr=subprocess.PIPE, text=True
        )
        return done.returncode, [s for s in done.stderr.splitlines() if not s.endswith(" s)")]

    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb") as closed, open("/dev/full", "wb") as full:
        assert check_into(closed) == (1, [])
        assert check_into(full) == (
            2,
            ["error: could not write the output: No space left on device"],
        )


def test_a_terminal_gets_live_progress_and_colour_unless_asked_not_to(project):
    def screen(**env):
        ours, theirs = pty.openpty()
        with subprocess.Popen(
            [*OMP_LSP, "check", "--timeout", "1"],
            cwd=project,
            env={**os.environ, "TERM": "xterm", "NO_COLOR": "", **env},
            stdout=theirs,
            stderr=theirs,
        ):
            os.close(theirs)
            shown = b""
            with open(ours, "rb", buffering=0) as terminal, contextlib.suppress(OSError):
                while chunk := terminal.read(4096):
                    shown += chunk
        return shown.decode()

    stall(project)
    shown = screen()
    assert " s)" in shown
    assert "\x1b[1;31merror[" in shown
    assert shown.rindex("\x1b[?25h") > shown.rindex("\x1b[?25l"), "the cursor is shown again"
    assert "\x1b[1;31m" not in screen(NO_COLOR="1")


def test_an_unchanged_check_imports_nothing_heavy(project):
    omp_lsp(project, "check")
    imported = omp_lsp(project, "check", env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr.split()
    assert "argparse" in imported
    assert not {"rich", "pygls", "lsprotocol"} & set(imported)
