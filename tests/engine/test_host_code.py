"""The host's IR, of files that offload and of those that do not."""

import json

from omp_lsp.engine.reporting import pipeline
from omp_lsp.engine.run import Run, Shared
from omp_lsp.facts.fact import each
from omp_lsp.facts.programs import HOST_IR
from omp_lsp.model import Control, Snapshot
from tests.support.tools import write

FILES = {
    "main.c": """
        void on_host(void) {}
        int main(void) {
        #pragma omp target
          ;
        }
        """,
    "plain.c": """
        #ifdef _OPENMP
        void with_openmp(void) {}
        #else
        void without_openmp(void) {}
        #endif
        """,
    "threads.c": """
        #ifdef _OPENMP
        void threaded(void) {}
        #endif
        """,
}
FLAGS = {"main.c": "-fopenmp --offload-arch=sm_80", "plain.c": "", "threads.c": "-fopenmp"}


def test_each_unit_is_compiled_as_its_build_does(tmp_path):
    entries = [
        {"directory": str(tmp_path), "file": name, "command": f"clang-19 -O2 {flags} -c {name}"}
        for name, flags in FLAGS.items()
    ]
    write(tmp_path, {**FILES, "compile_commands.json": json.dumps(entries)})
    shared = Shared()
    try:
        run = Run(shared, Snapshot((tmp_path,), tmp_path), Control())
        [program] = pipeline.analyze(run).project.programs
        hosts = program.get(run, each(HOST_IR))
        defined = {host.files[0].name: host.module.strong for host in hosts}
    finally:
        shared.processes.close()
    assert defined == {
        "main.c": {"on_host", "main"},
        "plain.c": {"without_openmp"},
        "threads.c": {"threaded"},
    }
