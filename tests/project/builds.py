"""Real builds, whose verdicts differ by program."""

import subprocess

from tests.support.tools import need, write

# `weight` is pure in the library, and draws from a shared counter in `noisy.c`.
SOURCES = {
    "include/weight.h": """
        #pragma omp declare target
        int weight(int i);
        #pragma omp end declare target
        """,
    "lib/weight.c": """
        #include "weight.h"
        int weight(int i) { return 2 * i; }
        """,
    "noisy.c": """
        #include "weight.h"
        #pragma omp declare target
        int (*hook)(int);
        #pragma omp end declare target
        int weight(int i) { return hook ? hook(i) : i; }
        """,
    "step.c": """
        #include "weight.h"
        void step(int *a) {
        #pragma omp target teams map(a[:8])
          {
            int w = weight(a[0]);
        #pragma omp parallel for firstprivate(w)
            for (int i = 1; i < 8; i++) a[i] = w;
          }
        }
        """,
    "fast.c": "void step(int *); int main(void) { int a[8] = {0}; step(a); }\n",
    "slow.c": "void step(int *); int main(void) { int a[8] = {1}; step(a); }\n",
}
FLAGS = "-O2 -Werror -fopenmp --offload-arch=sm_80 -foffload-lto -nogpulib -nogpuinc"


def run(folder, *command):
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr


def cmake(root, generator="Unix Makefiles", file_api=False, library="STATIC"):
    top = f"""
        cmake_minimum_required(VERSION 3.20)
        set(CMAKE_C_COMPILER_FORCED ON)
        project(demo C)
        add_compile_options({FLAGS.replace(" -nogpulib -nogpuinc", "")})
        include_directories(include)
        add_subdirectory(lib)
        add_executable(quick fast.c step.c)
        target_link_libraries(quick weights)
        target_precompile_headers(quick PRIVATE include/weight.h)
        add_executable(tardy slow.c step.c noisy.c)
        add_dependencies(tardy weights)
        """
    write(root, SOURCES | {"CMakeLists.txt": top})
    write(root, {"lib/CMakeLists.txt": f"add_library(weights {library} weight.c)"})
    if file_api:
        write(root, {"build/.cmake/api/v1/query/codemodel-v2": ""})
    options = [f"-DCMAKE_C_COMPILER={need('clang-19')}", "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON"]
    run(root, need("cmake"), "-B", "build", "-G", generator, *options)


def bear(root):
    makefile = (
        "all: fast.o step.o lib/weight.o\n"
        f"%.o: %.c\n\t{need('clang-19')} {FLAGS} -Iinclude -MMD -c $< -o $@\n"
    )
    write(root, SOURCES | {"Makefile": makefile})
    run(root, need("bear"), "--", need("make"))
