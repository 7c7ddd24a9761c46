"""Other compilers' flags in clang's words. Only what clang is known to take is kept."""

import re

from omp_lsp.model.patterns import lazy
from omp_lsp.project.arguments.options import INCLUDE_FILES, INCLUDE_FOLDERS, Option, parse

_SHARED = lazy(
    r"""-O[0-3sgz]|-Ofast|-pthread|-ansi|-nostdinc(\+\+)?|-nogpu(lib|inc)|-stdlib=lib(std)?c\+\+
      |-w|-W(no-[\w=+-]+)|--(sysroot|gcc-toolchain|cuda-path|rocm-path|rocm-device-lib-path)=.+
      |--libomptarget-\w+-bc-path=.+|-mllvm\ --?openmp-.+
      |-f(no-)?(fast-math|math-errno|finite-math-only|unsafe-math-optimizations|associative-math
        |reciprocal-math|signed-zeros|trapping-math|rounding-math|exceptions|rtti|strict-aliasing
        |strict-overflow|wrapv|inline|inline-functions|unroll-loops|builtin|common|signed-char
        |unsigned-char|short-enums|PIC|pic|PIE|pie|ms-extensions|gnu89-inline|char8_t
        |threadsafe-statics|sized-deallocation|openmp-cuda-mode|openmp-offload-mandatory
        |openmp-force-usm|openmp-assume-(no-thread-state|no-nested-parallelism
          |(teams|threads)-oversubscription))
      |-f(no-builtin-\w+|freestanding|permissive|visibility=(default|hidden|protected)
        |visibility-inlines-hidden|fp-contract=(on|off|fast)|template-depth=\d+
        |constexpr-depth=\d+|openmp-version=\d+)
      |-m(32|64|(no-)?(sse[234]?|ssse3|sse4\.[12]|avx2?|avx512(f|cd|bw|dq|vl)|fma|f16c|bmi2?|aes))
      |-march=(native|x86-64(-v[234])?|haswell|broadwell|skylake(-avx512)?|cascadelake
        |icelake-server|sapphirerapids|core-avx2|znver[1-4]|armv[89](\.\d)?-a)""",
    re.VERBOSE,
)
_RENAMED = {
    "-O": "-O1",
    "-O4": "-O3",
    "-O5": "-O3",
    "-xHost": "-march=native",
    "-xCORE-AVX2": "-march=core-avx2",
    "-xCORE-AVX512": "-march=skylake-avx512",
    "-Mfprelaxed": "-ffast-math",
}
_STANDARD = lazy(r"(?:-std=|--?|-h ?std=)((?:c|gnu)(?:\+\+)?)(\d[\dxyzabc])")
# Clang 16 knows these only by their draft names, which later versions still take.
_DRAFT_NAMES = {"++23": "2b", "++26": "2c", "23": "2x"}
_HARMLESS = lazy(r"-W|-M(info|neginfo)|-qopt-report|-diag|--diag|-h ?(list|msgs)")

LENIENCE = (
    "-Wno-implicit-function-declaration",
    "-Wno-implicit-int",
    "-Wno-int-conversion",
    "-Wno-incompatible-pointer-types",
    "-Wno-return-type",
    "-Wno-c++11-narrowing",
    "-Wno-register",
    "-Wno-reserved-user-defined-literal",
    "-Wno-missing-template-arg-list-after-template-kw",
)
"""Clang stops at these, where the compiler of a working build may only warn."""

_AMD_ONLY = lazy(
    r"-f(no-)?(openmp-(target-(fast|xteam|ignore-env|big-jump|no-loop|multi-device)|gpu-threads"
    r"|runtimelib)|amd-opt)|-famd|--(no-)?opaque-offload-linker"
)
_AMD_FAST = ("-fopenmp-assume-no-thread-state", "-fopenmp-assume-no-nested-parallelism")


def from_foreign(option: Option, nvidia: bool) -> list[Option] | None:
    """The option for clang. None if it may matter and clang has nothing like it."""
    if option.name in ("-D", "-U") or option.name in INCLUDE_FOLDERS | INCLUDE_FILES:
        return [option]
    text = "".join(option.words) if option.name == "-x" else str(option)
    if standard := _STANDARD.fullmatch(text):
        dialect, year = standard.groups()
        year = _DRAFT_NAMES.get(dialect.lstrip("cgnu") + year, year)
        return [Option("-std", dialect + year, "=")]
    if text == "-fast" or (nvidia and text == "-O"):
        return [Option("-O2" if nvidia else "-O3")]
    if text in _RENAMED:
        return parse([_RENAMED[text]])
    if _SHARED.fullmatch(text):
        return [option]
    return [] if _HARMLESS.match(text) else None


def from_amd(option: Option) -> list[Option] | None:
    """An option of AMD's clang, for one that lacks AMD's additions."""
    if option.name == "-fopenmp-target-fast":
        return parse(_AMD_FAST)
    return None if _AMD_ONLY.match(option.name) else [option]
