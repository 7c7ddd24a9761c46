"""The compiles that a database describes, with their flags understood."""

import os
import re
from dataclasses import dataclass, replace

from omp_lsp.model import Language, UserError
from omp_lsp.project.compilers import Compiler, identify, split_compiler
from omp_lsp.project.database import Entry, read_entries
from omp_lsp.project.files import ancestors
from omp_lsp.project.flags import Dialect, Recipe, translate
from omp_lsp.project.links import target_of
from omp_lsp.project.options import Option, parse
from omp_lsp.project.sources import language_of
from omp_lsp.project.trust import Boundary
from omp_lsp.project.vendors import LENIENCE
from omp_lsp.project.view import View
from omp_lsp.project.words import expand

_PER_FILE = frozenset(("", "-o", "-MF", "-MT", "-MQ", "-MJ"))
_OBJECT_SUFFIXES = (".o", ".obj", ".lo", ".os", ".s", ".bc", ".ll", ".i", ".ii", ".d")


@dataclass(frozen=True, slots=True, eq=False)
class Compile:
    """One source with one list of flags. Two are equal only if they are the same object."""

    source: str
    directory: str
    language: Language
    recipe: Recipe
    compiler: Compiler | None = None
    output: str = ""
    target: str = ""
    """The folder of its build target's objects, or the program that its command links."""
    problem: UserError | None = None
    """Why its flags could not be read."""


def language_for(path: str, explicit: str | None, cxx: bool = False) -> Language | None:
    if explicit is not None:
        return Language(explicit) if explicit in ("c", "c++") else None
    language = language_of(path)
    return Language.CXX if cxx and language else language


def beside_link(recipe: Recipe, listed: str, source: str) -> Recipe:
    """We compile a link's target, so the headers beside the link itself need naming."""
    folder = os.path.dirname(listed)
    if os.path.islink(listed) and os.path.realpath(folder) != os.path.dirname(source):
        return replace(recipe, flags=("-iquote", os.path.realpath(folder), *recipe.flags))
    return recipe


class _Reader:
    def __init__(self, view: View, boundary: Boundary | None, chosen: str | None) -> None:
        self._view = view
        self._boundary = boundary
        self._chosen = chosen
        self._compilers: dict[tuple[str, str], Compiler] = {}
        self._recipes: dict[tuple[str, str, tuple[Option, ...]], Recipe] = {}

    def read(self, entry: Entry) -> tuple[Compile, bool] | None:
        """The entry's compile, and whether it only preprocesses. None if it is not C or C++."""
        view = self._view
        directory = view.resolve_folder(entry.directory)
        program, arguments = split_compiler(entry.words)
        # Bear also records the steps that clang's driver starts.
        if arguments[:1] in (["-cc1"], ["-cc1as"]):
            return None
        problem = None
        try:
            options = parse(expand(arguments, directory, view.text))
        except UserError as error:
            options, problem = [], error.with_traceback(None)
        compiler = self._compiler(program, directory)
        recipe = self._recipe(compiler, directory, options)
        language = language_for(entry.file, recipe.language, compiler.cxx)
        if language is None:
            return None
        source = view.resolve(entry.file)
        output = next((each.value for each in reversed(options) if each.name == "-o"), entry.output)
        output = os.path.normpath(os.path.join(directory, output)) if output else ""
        existing = next(filter(view.is_folder, ancestors(directory)))
        recipe = beside_link(recipe, entry.file, source)
        job = Compile(
            source, existing, language, recipe, compiler, output, _target(output), problem
        )
        return job, any(option.name in ("-E", "-M", "-MM") for option in options)

    def _compiler(self, program: str, directory: str) -> Compiler:
        if (program, directory) not in self._compilers:
            self._compilers[program, directory] = identify(
                program, directory, self._view, self._boundary
            )
        return self._compilers[program, directory]

    def _recipe(self, compiler: Compiler, directory: str, options: list[Option]) -> Recipe:
        shared = tuple(option for option in options if option.name not in _PER_FILE)
        key = (compiler.name, directory, shared)
        if key not in self._recipes:
            dialect = compiler.dialect
            if self._chosen and not compiler.is_foreign:
                is_amd = re.search("amdclang|rocm|aomp", self._chosen)
                dialect = Dialect.CLANG if is_amd else Dialect.OTHER_CLANG
            recipe = translate(list(shared), directory, self._view.exists, dialect, self._boundary)
            added = compiler.mpi_flags + (LENIENCE if compiler.is_foreign else ())
            self._recipes[key] = replace(recipe, flags=recipe.flags + added)
        return self._recipes[key]


def _target(output: str) -> str:
    if folder := target_of(output):
        return folder
    return "" if output.endswith(_OBJECT_SUFFIXES) or output.startswith("/dev/") else output


def read_catalog(
    path: str, view: View, boundary: Boundary | None, chosen: str | None
) -> tuple[Compile, ...]:
    """`chosen` is the user's compiler, which runs in place of the build's."""

    def compute(view: View) -> tuple[Compile, ...]:
        reader = _Reader(view, boundary, chosen)
        found = [pair for entry in read_entries(path, view) if (pair := reader.read(entry))]
        compiled = {job.source for job, preprocesses in found if not preprocesses}
        jobs = [job for job, preprocesses in found if not (preprocesses and job.source in compiled)]
        # A parallel build lists its commands in another order each time.
        return tuple(sorted(jobs, key=lambda job: (job.source, job.output)))

    return view.remember(("catalog", path, boundary, chosen, os.environ.get("PATH")), compute)
