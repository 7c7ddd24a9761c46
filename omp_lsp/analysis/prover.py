"""Whether an assumption holds, by every definition in the program. Doubt means unknown.

The world must hold the front end's IR: the optimizer has already acted on the assumptions, and
what it leaves would seem to bear them out.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from omp_lsp.analysis import runtime
from omp_lsp.analysis.captures import leaks
from omp_lsp.analysis.runtime import Role
from omp_lsp.analysis.world import (
    Chain,
    Node,
    Paths,
    Step,
    World,
    calls_and_regions,
    closure,
    direct_calls,
)
from omp_lsp.ir.names import demangle, plain
from omp_lsp.ir.summary import Access, Base, Exit, Frames, Linkage, Origin, Write
from omp_lsp.model import AMENABLE, NO_EXTERNAL_CALLER, NO_OPENMP, NO_PARALLELISM, NOESCAPE, Proof

PROVABLE = (AMENABLE, NO_OPENMP, NO_PARALLELISM, NO_EXTERNAL_CALLER, NOESCAPE)
_INSERTED = ("__kmpc_global_thread_num",)
"""Runtime calls that clang adds of its own accord."""


class Answer(NamedTuple):
    proof: Proof
    reason: str
    """Completes "it ...": what the witness does."""
    chain: Chain = ()
    frames: Frames = ()
    """The witness."""
    hazardous: bool = False
    """Not refuted, yet LLVM would miscompile on the strength of it, so never to be offered."""


class Claim(NamedTuple):
    name: str
    symbol: str
    module: int = 0
    """Where the symbol is looked up, in case it is local."""
    parameter: int = 0


def canonical(name: str) -> str:
    """The pragma adds a prefix, so one assumption reaches the IR under three names."""
    stem = name.removeprefix("ompx_").removeprefix("omp_")
    return NO_EXTERNAL_CALLER if name != stem and f"omp_{stem}" == NO_EXTERNAL_CALLER else name


def worst(answers: Iterable[Answer], otherwise: Answer) -> Answer:
    """The first refutation, else the first doubt, else a proof."""
    ranks = {Proof.REFUTED: 0, Proof.UNKNOWN: 2, Proof.PROVEN: 3}
    return min(answers, key=lambda a: ranks[a.proof] - a.hazardous, default=otherwise)


def prove(world: World, claim: Claim) -> Answer:
    node = world.find(claim.symbol, claim.module)
    if node is None:
        return _of_undefined(claim)
    if claim.name == NO_EXTERNAL_CALLER:
        return _no_external_caller(world, node)
    shared = world.definitions.get(claim.symbol, [])
    rivals = shared if node in shared else [node]
    answer = _of_definition(world, node, claim)
    if answer.proof is not Proof.PROVEN:
        return answer
    if node.function.linkage is Linkage.WEAK:
        return Answer(Proof.UNKNOWN, "has only a weak definition, which another may replace")
    for rival in rivals[1:]:
        if (other := _of_definition(world, rival, claim)).proof is not Proof.PROVEN:
            return other._replace(proof=Proof.UNKNOWN)
    return answer


def _of_undefined(claim: Claim) -> Answer:
    role = runtime.role_of(claim.symbol)
    if claim.name == AMENABLE and role in (Role.ALLOCATION, Role.INPUT_OUTPUT):
        return Answer(Proof.REFUTED, _DOES[role])
    return Answer(Proof.UNKNOWN, "has no device definition in the program")


def _of_definition(world: World, node: Node, claim: Claim) -> Answer:
    if claim.name == NOESCAPE:
        kept = _kept_pointers(world, node, claim.parameter)
        return worst(kept, Answer(Proof.PROVEN, "keeps no copy of the pointer"))
    paths = Paths(node, direct_calls)
    if claim.name != AMENABLE:
        nothing = "OpenMP" if claim.name == NO_OPENMP else "parallel region or task"
        proven = Answer(Proof.PROVEN, f"reaches no {nothing}")
        return worst(_uses_of_openmp(world, paths, claim.name), proven)
    answer = worst(_side_effects(world, paths), Answer(Proof.PROVEN, "writes only its own locals"))
    if answer.proof is Proof.REFUTED and _may_guard_itself(paths):
        return answer._replace(proof=Proof.UNKNOWN)
    return answer


_DOES = {
    Role.ALLOCATION: "allocates or frees memory",
    Role.INPUT_OUTPUT: "does I/O",
    Role.PARALLEL: "opens a parallel region",
    Role.TASK: "creates a task",
}


def _unresolved(world: World, paths: Paths) -> Iterator[tuple[Step, Role, Answer]]:
    """Each call that leads to no sure definition, with the doubt that it raises."""
    for node in paths.nodes:
        for call, target in node.edges():
            if target and target.function.linkage is not Linkage.WEAK:
                continue
            step = Step(node, call)
            role = Role.OTHER if target else runtime.role_of(call.callee or "")
            declared = world.declaration(step)
            name = f"`{plain(declared.name if declared else call.callee or '')}`"
            if target:
                reason = f"calls {name}, whose weak definition another may replace"
            elif not call.callee:
                reason = "holds inline assembly" if call.assembly else "makes an indirect call"
            elif role is Role.OTHER:
                reason = f"calls {name}, which has no device definition"
            elif call.callee.startswith("__kmpc_"):
                reason = _DOES.get(role, "uses an OpenMP construct")
            else:
                reason = _DOES.get(role, f"calls {name}")
            yield step, role, Answer(Proof.UNKNOWN, reason, paths.chain(node), call.frames)


def _uses_of_openmp(world: World, paths: Paths, name: str) -> Iterator[Answer]:
    for step, role, doubt in _unresolved(world, paths):
        callee = step.call.callee or ""
        forbidden = role in (Role.PARALLEL, Role.TASK) or (
            name == NO_OPENMP and runtime.is_openmp(callee) and callee not in _INSERTED
        )
        if forbidden:
            yield doubt._replace(proof=Proof.REFUTED)
        elif role is Role.OTHER:
            yield doubt


def _side_effects(world: World, paths: Paths) -> Iterator[Answer]:
    for step, role, doubt in _unresolved(world, paths):
        callee = step.call.callee or ""
        pointers = any(o.base is not Base.STACK for origins in step.call.arguments for o in origins)
        if role in (Role.ALLOCATION, Role.INPUT_OUTPUT, Role.TASK):
            yield doubt._replace(proof=Proof.REFUTED)
        elif role is Role.PARALLEL:
            # LLVM would not see the region, and may leave it a single thread.
            yield doubt._replace(hazardous=True)
        elif (role is Role.MATH and (not pointers or _only_locals(step))) or (
            role is Role.INTRINSIC and _is_inert(world, step)
        ):
            continue
        elif not (role is Role.SAFE and callee.startswith(("omp_get_", "omp_i")) and not pointers):
            yield doubt
    outside = _outside_parameters(paths)
    for node in paths.nodes:
        for write in node.function.writes:
            if answer := _judge_write(world, paths.nodes[0], node, write, outside):
                yield answer._replace(chain=paths.chain(node), frames=write.frames)


def _only_locals(step: Step) -> bool:
    return all(
        origin.base <= Base.VARIABLE for origins in step.call.arguments for origin in origins
    )


def _is_inert(world: World, step: Step) -> bool:
    declared = world.declaration(step)
    together = any(word in (step.call.callee or "") for word in ("shfl", "vote", "ballot", "lane"))
    return bool(declared and not declared.writes_memory and not together)


def _outside_parameters(paths: Paths) -> dict[tuple[Node, Origin], set[Origin]]:
    """What each parameter may point to, in the first function's terms, locals left out."""
    start = paths.nodes[0]
    found: dict[tuple[Node, Origin], set[Origin]] = {}
    for index in start.function.pointer_parameters:
        found[start, Origin(Base.ARGUMENT, index)] = {Origin(Base.ARGUMENT, index)}
    work = dict.fromkeys(reversed(paths.nodes))
    while work:
        node, _ = work.popitem()
        for call, target in direct_calls(node):
            for index, origins in enumerate(call.arguments):
                known = found.setdefault((target, Origin(Base.ARGUMENT, index)), set())
                fresh = _resolve(found, node, origins) - known
                if fresh:
                    known |= fresh
                    work[target] = None
    return found


def _resolve(
    parameters: dict[tuple[Node, Origin], set[Origin]], node: Node, origins: Iterable[Origin]
) -> set[Origin]:
    found: set[Origin] = set()
    for origin in origins:
        if origin.base is Base.ARGUMENT:
            found |= parameters.get((node, origin), set())
        elif origin.base > Base.VARIABLE:
            found.add(origin)
    return found


def _judge_write(
    world: World,
    start: Node,
    node: Node,
    write: Write,
    parameters: dict[tuple[Node, Origin], set[Origin]],
) -> Answer | None:
    if write.access is Access.ORDERING:
        return Answer(Proof.UNKNOWN, "reads memory that another thread may be changing")
    targets = _resolve(parameters, node, write.targets)
    if not targets:
        return None
    verb = "atomically updates" if write.access is Access.ATOMIC else "writes"
    if names := sorted(str(key) for base, key in targets if base is Base.GLOBAL):
        return Answer(Proof.REFUTED, f"{verb} the global `{_variable_name(names[0])}`")
    if any(t.base is Base.ARGUMENT and _gets_shared_memory(start, t) for t in targets):
        return Answer(Proof.REFUTED, f"{verb} memory that the kernel's threads share")
    return Answer(Proof.UNKNOWN, f"{verb} through a pointer that other threads may hold too")


def _variable_name(symbol: str) -> str:
    # A static local is `function.name` in C.
    return plain(demangle(symbol)).rpartition(".")[2] if symbol else symbol


def _gets_shared_memory(start: Node, parameter: Origin) -> bool:
    """Whether sequential code passes it a global, or a pointer that the kernel was given."""
    queue, seen = [(start, parameter)], {(start, parameter)}
    for node, held in queue:
        if node.function.is_kernel:
            return True
        for caller, call in node.callers:
            index = int(held.key)
            for origin in call.arguments[index] if index < len(call.arguments) else ():
                if origin.base is Base.GLOBAL:
                    return True
                if origin.base is Base.ARGUMENT and (caller, origin) not in seen:
                    seen.add((caller, origin))
                    queue.append((caller, origin))
    return False


def _may_guard_itself(paths: Paths) -> bool:
    """Code that asks for the hardware's thread may well leave its writes to one of them."""
    calls = (call.callee or "" for node in paths.nodes for call in node.function.calls)
    return any(runtime.role_of(c) is Role.THREAD_QUERY and c != "omp_get_wtime" for c in calls)


def _kept_pointers(world: World, start: Node, index: int) -> Iterator[Answer]:
    for leak in leaks(world, start, Origin(Base.ARGUMENT, index), trusting=False):
        doubt = Answer(Proof.UNKNOWN, "", leak.chain, leak.frames)
        if leak.call:
            declared = world.declaration(Step(leak.node, leak.call))
            callee = f"`{plain(declared.name)}`" if declared else "an indirect call"
            yield doubt._replace(reason=f"hands the pointer to {callee}, whose code is unknown")
        elif leak.exit is Exit.RETURNED and not leak.chain:
            yield doubt._replace(proof=Proof.REFUTED, reason="returns the pointer")
        elif leak.exit is Exit.STORED and (
            not leak.chain or _stores_globally(leak.node, leak.frames)
        ):
            yield doubt._replace(
                proof=Proof.REFUTED, reason="stores the pointer where it outlives the call"
            )
        else:
            # One thread's stack is closed to the others, so a region must not get the pointer.
            shares = any(n.regions for n in closure([leak.node], lambda n: n.successors))
            reason = "shares the pointer with a parallel region" if shares else ""
            yield doubt._replace(
                reason=reason or "moves the pointer where it cannot be followed", hazardous=shares
            )


def _stores_globally(node: Node, frames: Frames) -> bool:
    writes = (write for write in node.function.writes if write.frames == frames)
    return any(all(target.base is Base.GLOBAL for target in w.targets) for w in writes)


def _no_external_caller(world: World, node: Node) -> Answer:
    for step in node.callers:
        if step.node.module != node.module:
            kernels = world.reaching_kernels(step.node)
            paths = Paths(kernels[0], calls_and_regions) if kernels else None
            chain = paths.chain(step.node) if paths else ()
            reason = "is called on the device from another file"
            return Answer(Proof.REFUTED, reason, chain, step.call.frames)
    symbol = node.function.symbol
    for index, module in enumerate(world.modules):
        if index != node.module and (symbol in module.needed or symbol in module.defined):
            return Answer(Proof.UNKNOWN, "is also named by another file's device code")
    return Answer(Proof.PROVEN, "has no device caller in another file")
