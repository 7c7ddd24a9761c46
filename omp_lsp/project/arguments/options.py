"""A compiler's words as options, each with its value, in one spelling."""

import os
from collections.abc import Callable, Sequence
from typing import NamedTuple

from omp_lsp.model.patterns import lazy


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_JOINED = lazy(
    r"-(?:[DUILBFxlo]|M[FTQJ]|isystem(?!-after)|iquote|idirafter|isysroot|imacros"
    r"|include(?!-pch)|cxx-isystem|ivfsoverlay)"
)
_SEPARATE = _words(
    """
    -D -U -I -L -B -F -G -T -A -b -e -h -l -o -u -x -z -MF -MT -MQ -MJ -include -include-pch
    -imacros -isystem -isystem-after -iquote -idirafter -isysroot -iprefix -iwithprefix
    -iwithprefixbefore -iwithsysroot -iframework -iframeworkwithsysroot -imultilib -ivfsoverlay
    -vfsoverlay -cxx-isystem -stdlib++-isystem -mllvm -mmlir -meabi -mthread-model -arch -rpath
    -framework -wrapper -specs -aux-info -dumpbase -dumpbase-ext -dumpdir -dsym-dir -tp -gpu
    -dependency-file -dependency-dot -serialize-diagnostics --serialize-diagnostics -ccbin
    -working-directory -gen-cdb-fragment-path -module-dependency-dir -fmodules-user-build-path
    -fdebug-compilation-dir -fmodule-implementation-of -fexperimental-openacc-macro-override
    -ftrapv-handler -fnew-alignment -filelist -force_load -multiply_defined -object-file-name
    -multiply_defined_unused -ccc-gcc-name -ccc-install-dir --param --analyzer-output
    -resource-dir --sysroot --target --config --gcc-toolchain --cuda-path --offload-arch -std
    --rtlib -stdlib -diag-disable --diag_suppress
    """
)
_ALIASES = {
    "--define-macro": "-D",
    "--undefine-macro": "-U",
    "--include-directory": "-I",
    "--include-directory-after": "-idirafter",
    "--include": "-include",
    "--imacros": "-imacros",
    "--language": "-x",
    "--output": "-o",
    "--prefix": "-B",
    "--library-directory": "-L",
    "--for-linker": "-Xlinker",
    "--std": "-std",
    "--stdlib": "-stdlib",
    "-target": "--target",
    "-gcc-toolchain": "--gcc-toolchain",
    "--cuda-gpu-arch": "--offload-arch",
    "--no-cuda-gpu-arch": "--no-offload-arch",
    "--offload-targets": "-fopenmp-targets",
}
_WRITTEN_JOINED = _words("-D -U -I -B -F")
_WRITTEN_WITH_EQUALS = _words(
    "-resource-dir --sysroot --target --config --gcc-toolchain --cuda-path -std -stdlib --rtlib"
)

INCLUDE_FOLDERS = _words("-I -isystem -iquote -idirafter -cxx-isystem -stdlib++-isystem")
INCLUDE_FILES = _words("-include -imacros")
TOOL_PATHS = _words(
    """
    --sysroot --gcc-toolchain --gcc-install-dir --cuda-path --ptxas-path --rocm-path --hip-path
    -resource-dir -ccc-install-dir
    """
)
"""Places where clang looks for programs to run."""
DATA_PATHS = INCLUDE_FOLDERS | _words(
    """
    -isysroot -ivfsoverlay -vfsoverlay -F -iframework --embed-dir --rocm-device-lib-path
    --hip-device-lib-path --libomptarget-nvptx-bc-path --libomptarget-amdgpu-bc-path
    --libomptarget-amdgcn-bc-path -fsanitize-ignorelist -fsanitize-blacklist -fmodule-map-file
    -fprebuilt-module-path
    """
)
"""Places that clang only reads."""
_PLUGIN_PATHS = _words("-fplugin -fpass-plugin --config")


class Option(NamedTuple):
    name: str
    """Empty for a word that is no option, such as an input."""
    value: str = ""
    joint: str = ""
    """What stands between the name and the value: nothing, `=`, or a space for two words."""

    @property
    def words(self) -> tuple[str, ...]:
        return (self.name, self.value) if self.joint == " " else (str(self),)

    @property
    def lacks_value(self) -> bool:
        """Passed on, it would take the next flag for its value."""
        return not self.value and (self.joint == " " or self.name in _WRITTEN_JOINED)

    def __str__(self) -> str:
        return self.name + self.joint + self.value


def _option(name: str, value: str) -> Option:
    if name in _WRITTEN_JOINED:
        return Option(name, value)
    spaced = name in _SEPARATE and name not in _WRITTEN_WITH_EQUALS
    return Option(name, value, " " if spaced else "=")


def parse(words: Sequence[str]) -> list[Option]:
    options = []
    rest = iter(words)
    for word in rest:
        name, equals, value = word.partition("=")
        name = _ALIASES.get(name, name)
        if not word.startswith("-") or word == "-":
            options.append(Option("", word))
        elif name == "-Xclang" and equals:
            options.append(Option(name, value, " "))
        elif word.startswith("-X"):
            options.append(Option(word, next(rest, ""), " "))
        elif name in _SEPARATE and not equals:
            options.append(_option(name, next(rest, "")))
        elif (joined := _JOINED.match(word)) and not word.startswith("-openmp"):
            options.append(_option(joined[0], word[joined.end() :]))
        else:
            options.append(_option(name, value) if equals else Option(name))
    return options


def anchor(option: Option, directory: str, exists: Callable[[str], bool]) -> Option:
    """The option with its path made absolute, so that it means the same from any folder."""
    name, value = option.name, option.value
    path = os.path.join(directory, value)
    if name in INCLUDE_FILES or name in _PLUGIN_PATHS:
        # These are also looked for elsewhere.
        relative = bool(value) and exists(path)
    else:
        named = name in DATA_PATHS or name in TOOL_PATHS or name == "-B"
        relative = named and value not in ("", "-") and not value.startswith("=")
    if not relative:
        return option
    tidy = os.path.realpath if ".." in path.split("/") else os.path.normpath
    return option._replace(value=tidy(path))
