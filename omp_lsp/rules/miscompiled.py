"""miscompiled: a function that the optimizer destroyed."""

from collections.abc import Iterator

from omp_lsp.analysis.world import Node
from omp_lsp.ir import names
from omp_lsp.ir.summary import Destroyed
from omp_lsp.model import Finding, Related, Severity
from omp_lsp.rules import chains, sites
from omp_lsp.rules.scope import Diagnosis, Rule, Scope

_LANE = """\
#include <omp.h>

#pragma omp declare target
int lane(void) { return omp_get_thread_num(); }
#pragma omp end declare target
"""
PAGE = f"""
LLVM compiled a device function, or one branch of it, to nothing, and said nothing.

Without device LTO, each file gets its own copy of the device runtime. Only a kernel of that file
initializes the copy's state. Where the file has no kernel, or none that needs the state, LLVM takes
any use of it for dead code. A thread query, a globalized local, a barrier, a parallel region and a
worksharing loop all use it.

omp-lsp runs the file's own passes and checks that each call to the runtime can still return. A
trap or a `__builtin_unreachable` that you wrote is no finding. Neither is a function that no
kernel reaches, unless the program has no `main` and so may be a library.

## Cost
The program builds. A thread that gets to the lost code exits, or runs another branch, so the
results are wrong.

## Example
With `-- -fno-offload-lto`:

```c
{_LANE}```

## Fix
Build the file, and link the program, with `-foffload-lto`. Moving the function into the file of
the kernel that calls it also avoids it. With `-- -foffload-lto`:

```c
{_LANE}```
"""
_CONSTRUCTS = (
    ("__kmpc_alloc_shared", "a globalized local"),
    ("__kmpc_free_shared", "a globalized local"),
    ("__kmpc_", "an OpenMP directive"),
)


def check(scope: Scope) -> Iterator[Diagnosis]:
    for module, destroyed in scope.faults.destroyed:
        node = scope.world.find(names.original(destroyed.symbol), module)
        if node is None or node.module != module:
            continue
        # A kernel of the same file calls a private copy, which LLVM leaves whole.
        from_afar = any(kernel.module != module for kernel, _ in scope.references.chains(node))
        if from_afar or scope.faults.is_library:
            place = node.function.place
            for site in sites.own_sites(scope, [(node, (place,) if place else ())]):
                yield _diagnosis(scope, node, destroyed, site)


def _diagnosis(scope: Scope, node: Node, destroyed: Destroyed, site: sites.Site) -> Diagnosis:
    name = names.untemplated(node.function.name)
    if names.is_generated(node.function.symbol):
        name = chains.holder(site.frame)
    callee = destroyed.callee
    cause = next((text for start, text in _CONSTRUCTS if callee.startswith(start)), f"`{callee}`")
    lost = f"`{name}`" if destroyed.whole else f"a branch of `{name}`"
    file = scope.sources.units[node.module].path.name
    owners, related = sites.way_to(scope, site)
    finding = Finding(
        RULE.code,
        Severity.ERROR,
        f"LLVM compiles {lost} to `unreachable`, so the results are wrong: {cause} needs the "
        f"device runtime, and no kernel of `{file}` starts its copy; build with `-foffload-lto`",
        scope.sources.definition(node.function) or site.span(scope),
        (*related, *_inside(scope, destroyed)),
        subject=name,
        function=name,
    )
    return Diagnosis(finding, (), owners)


def _inside(scope: Scope, destroyed: Destroyed) -> Iterator[Related]:
    """The way from the function to the lost call, through the helpers that were inlined in it."""
    sources = scope.sources
    trail = chains.follow(sources, (), destroyed.frames)
    if trail is None:
        return
    yield from trail.calls
    if trail.calls:
        helper = trail.frame._replace(line=trail.frame.function_line, column=0)
        name = chains.holder(helper)
        yield Related(sources.call(helper, name), f"`{name}` is lost with it")
    yield Related(sources.call(trail.frame, trail.through), "nothing from here on is compiled")


RULE = Rule("miscompiled", "The optimizer destroyed a function", Severity.ERROR, PAGE, check)
