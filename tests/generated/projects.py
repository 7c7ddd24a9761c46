"""Lays a seed's callees out as a project: sources, a shared header and a compile database."""

import json
from dataclasses import dataclass

from tests.generated import conditions, kernels
from tests.generated.callees import Callee, File, random_callee
from tests.generated.snippets import Dice, indented, lines
from tests.generated.truth import Truth
from tests.support.tools import write

CALLEES_PER_PROJECT = 3
_OFFLOAD = ("-fopenmp", "--offload-arch=sm_80", "-fno-offload-lto")


@dataclass(frozen=True)
class Project:
    seed: int
    compiler: str
    callees: tuple[Callee, ...]
    files: dict[str, str]
    checked_path: str
    """What `omp-lsp check` is pointed at. It may leave out programs that share the header."""

    @property
    def sources(self):
        return [name for name in self.files if not name.endswith(".h")]

    @property
    def truths(self):
        """The truth of each callee and helper, by name."""
        truths = {}
        for callee in self.callees:
            for function in callee.functions:
                truths[function.name] = truths.get(function.name, Truth()) | function.body.truth
            truths[callee.name] = callee.truth
        return truths

    def command(self, source, build=conditions.THIS_BUILD):
        offload = () if source.startswith(File.MOCK.value) else _OFFLOAD
        return [self.compiler, "-O2", *offload, *build, "-c", source]

    def write(self, folder):
        database = [
            {"directory": str(folder), "file": source, "arguments": self.command(source)}
            for source in self.sources
        ]
        programs = {"solver": ["solver", "common"], "bench": ["bench", "common"], "mock": ["mock"]}
        settings = [
            f"{name} = {json.dumps(folders)}\n"
            for name, folders in programs.items()
            if any(source.startswith(name) for source in self.sources)
        ]
        build = {
            "compile_commands.json": json.dumps(database, indent=1),
            ".omp-lsp.toml": "[programs]\n" + "".join(settings),
        }
        write(folder, self.files | build)


def generate(seed):
    dice = Dice(seed)
    callees = tuple(random_callee(dice) for _ in range(CALLEES_PER_PROJECT))
    functions = [function for callee in callees for function in callee.functions]
    suffix = ".cpp" if dice.cpp else ".c"
    files = {"common/api.h": _header(functions), f"solver/main{suffix}": _main(callees)}
    for file in File:
        if any(function.file is file for function in functions):
            files[file.value + suffix * (file is not File.INLINE)] = _definitions(file, functions)
    if in_bench := [c for c in callees if any(f.file is File.BENCH for f in c.functions)]:
        files[f"bench/main{suffix}"] = _main(in_bench)
    files = {name: indented(text) for name, text in files.items()}
    compiler = "clang++-19" if dice.cpp else "clang-19"
    return Project(seed, compiler, callees, files, dice.choice([".", "solver"]))


def _includes(snippets):
    headers = sorted({header for snippet in snippets for header in snippet.headers})
    return lines(*(f"#include <{header}>" for header in headers), '#include "../common/api.h"')


def _on_device(text):
    return lines("#pragma omp declare target", text, "#pragma omp end declare target")


def _header(functions):
    types = [kernels.CLASS_RESULT] if any(each.returns_class for each in functions) else []
    declarations = dict.fromkeys(each.head + ";" for each in functions if not each.static)
    return lines("#pragma once", _on_device(lines(*types, *declarations)))


def _definitions(file, functions):
    defined = [function for function in functions if function.file is file]
    includes = _includes(function.body for function in defined)
    text = "\n\n".join(function.text for function in defined)
    if file is File.MOCK:
        return f"{includes}\n\n{text}\n\nint main(void) {{ return 0; }}"
    if file is File.CALLEES and any(function.file is File.INLINE for function in functions):
        includes += '\n#include "inline.h"'
    return f"{includes}\n\n{_on_device(text)}"


def _main(callees):
    main = lines(
        "int main(void) {",
        "static double u[64], cells[64], notes[64];",
        *(f"run_{callee.name}(u, cells, notes, 8);" for callee in callees),
        "}",
    )
    texts = [lines(callee.kernel.above, callee.kernel.code) for callee in callees]
    return "\n\n".join([_includes(callee.kernel for callee in callees), *texts, main])
