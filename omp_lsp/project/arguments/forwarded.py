"""Options that go past the driver: `-Xclang`, `-Xpreprocessor` and `-Wp,`."""

from collections.abc import Iterator

from omp_lsp.model.patterns import lazy
from omp_lsp.project.arguments.options import Option, parse

_LIKE_THE_DRIVERS = ("-D", "-U", "-I", "-isystem", "-include", "-imacros", "-mllvm", "-fopenmp")
_OUTPUT_WITH_VALUE = lazy(
    r"-(o|include-pch|M[DFTQ]|MMD|dependency-(file|dot)|header-include-file|opt-record-\w+"
    r"|split-dwarf-\w+|serialize-diagnostic-file|diagnostic-log-file|module-dependency-dir)"
)
_OUTPUT = lazy(
    r"-(M\w?|Werror.*|emit-.*|ast-.*|stats-file=.*|ftime-trace.*|fno-pch-timestamp|fpch-.*"
    r"|fmodules-cache-path=.*|f\w+-prefix-map=.*|fcolor-diagnostics|)|"
)


def unwrap(options: list[Option]) -> Iterator[Option]:
    """Each such option as the driver's own where it has one, and none that writes a file."""
    words: list[str] = []
    for option in options:
        if option.name in ("-Xclang", "-Xpreprocessor"):
            words.append(option.value)
        elif option.name.startswith("-Wp,"):
            words += str(option).split(",")[1:]
        else:
            yield from _from_words(words)
            words = []
            yield option
    yield from _from_words(words)


def _from_words(words: list[str]) -> Iterator[Option]:
    rest = iter(words)
    for word in rest:
        if _OUTPUT_WITH_VALUE.fullmatch(word):
            next(rest, None)
        elif word in _LIKE_THE_DRIVERS and word != "-fopenmp":
            yield from parse([word, next(rest, "")])
        elif (option := parse([word])[0]).name in _LIKE_THE_DRIVERS:
            yield option
        elif not _OUTPUT.fullmatch(word):
            yield Option("-Xclang", word, " ")
