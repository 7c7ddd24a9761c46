"""The programs of a project that lists no compile commands."""

import os
from dataclasses import replace

from omp_lsp.disk.paths import within
from omp_lsp.model import Language
from omp_lsp.project.arguments.flags import Dialect, translate
from omp_lsp.project.arguments.options import parse
from omp_lsp.project.arguments.response_files import expand
from omp_lsp.project.builds.catalog import Compile
from omp_lsp.project.builds.database import read_flags
from omp_lsp.project.grouping.context import LoadContext
from omp_lsp.project.grouping.programs import Group
from omp_lsp.project.scanning.sources import language_of, walk


def plain_groups(context: LoadContext, wanted: list[str]) -> list[Group]:
    """The named sources. A named header brings in the sources around it that include it."""
    view = context.view
    inside = [path for path in wanted if any(within(path, top) for top in context.paths)]
    found = walk([*context.paths, *inside] if context.focus and inside else inside, view)
    if not context.focus:
        context.notes.add_paths(
            "No flags were taken from {}; to use it, name its folder.", *found.databases
        )
    groups = group_loose(context, context.loose(found.sources))
    for path in wanted:
        if view.is_folder(path):
            continue
        if language_of(path):
            if path not in inside:
                groups += group_loose(context, context.loose([path]))
        elif not _including(context, groups, path):
            groups += _around_header(context, path)
    return groups


def flags_file_groups(context: LoadContext, wanted: list[str], path: str, home: str) -> list[Group]:
    """The sources that a `compile_flags.txt` covers, all with its flags."""
    view, folder = context.view, os.path.dirname(path)
    options = parse(expand(read_flags(path, view), folder, view.text))
    options = [option for option in options if option.name]
    boundary = context.boundary(path, home)
    recipe = translate(options, folder, view.exists, Dialect.CLANG, boundary)
    # Most of these files are for an editor, and say nothing of how the code is built.
    if not any(flag.startswith("-O") for flag in recipe.flags):
        recipe = replace(recipe, flags=("-O2", *recipe.flags))
    recipe = replace(recipe, language=recipe.language and recipe.language.removesuffix("-header"))
    covered = [folder] if any(within(each, folder) for each in wanted) else []
    sources = walk([*covered, *wanted], view).sources
    return group_loose(context, context.loose(sources, Compile("", folder, Language.C, recipe)))


def group_loose(context: LoadContext, jobs: list[Compile]) -> list[Group]:
    """A source that another includes is compiled there, and would be defined twice."""
    included = {path for job in jobs for path in context.units.reach(job).files - {job.source}}
    own = [job for job in jobs if job.source not in included or context.grouper.has_main(job)]
    return context.grouper.group(own or jobs)


def _including(context: LoadContext, groups: list[Group], header: str) -> list[Group]:
    return [
        group
        for group in groups
        if any(header in context.units.reach(job).files for job in group.members)
    ]


def _around_header(context: LoadContext, header: str) -> list[Group]:
    folder = os.path.dirname(header)
    places = [(folder, False)]
    if within(header, context.root):
        places.append((context.root, True))
    elif os.path.basename(folder) == "include":
        places.append((os.path.dirname(folder), True))
    for place, deep in places:
        jobs = context.loose(walk([place], context.view, deep).sources)
        if groups := _including(context, group_loose(context, jobs), header):
            return groups
    return []
