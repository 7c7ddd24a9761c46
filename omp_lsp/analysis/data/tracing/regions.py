"""OpenMP's runtime for teams, threads and tasks.

A region is executed once, by a thread that gets every iteration. A task is executed at once, which
is one of the orders that the standard allows.
"""

from collections.abc import Sequence

from omp_lsp.analysis.data.tracing import library
from omp_lsp.analysis.data.tracing.machine import CallContext, Machine, Unhandled
from omp_lsp.analysis.data.tracing.trace import Team
from omp_lsp.analysis.data.values.pointers import BufferPointer, Cell, Value
from omp_lsp.analysis.polynomial import FROM_THREAD, tick, unknown
from omp_lsp.ir.listing.instructions import Leaf, Scalar
from omp_lsp.ir.summary import Frame
from omp_lsp.model.patterns import lazy

_POINTER = Leaf(0, 8, Scalar.POINTER)
_LOCATION_TEXT = 16
_SCHEDULE_KIND = 0xFFFF
_DISTRIBUTE = (91, 92)
_WITHOUT_CHUNK = (34, 92)
_ASKS_WHO = lazy(
    r"__kmpc_(single|master|masked|cancel|cancellationpoint|cancel_barrier)$"
    r"|omp_get_(thread_num|team_num|ancestor_thread_num|num_threads|num_teams)$"
)
_NO_EFFECT = lazy(
    r"__kmpc_(global_thread_num|end_(single|master|masked)|push_proc_bind|dispatch_\w*fini"
    r"|dispatch_deinit|omp_task_(begin|complete)_if0|omp_task(wait|yield)|omp_wait_deps"
    r"|(end_)?taskgroup|set_thread_limit)|omp_(init|destroy)_(nest_)?lock|__tgt_register_"
)
_ORDERS_THREADS = lazy(r"__kmpc_(doacross|copyprivate)|omp_test_|ompx_|__atomic_")
_TAKES_LOCK = lazy(r"__kmpc_(critical|ordered)|omp_set_(nest_)?lock")
_DROPS_LOCK = lazy(r"__kmpc_end_(critical|ordered)|omp_unset_(nest_)?lock")


def source_location(machine: Machine, context: CallContext) -> Frame | None:
    """The directive that a call to the runtime names in its first argument."""
    text = string_at(
        machine, context, machine.heap.pointer(context.arguments[0]).moved(_LOCATION_TEXT)
    )
    parts = text[1:].rsplit(";", 5)
    if len(parts) < 6 or not parts[2].isdigit() or parts[2] == "0":
        return None
    path = context.spot.activation.module.path(parts[0])
    return Frame(path, int(parts[2]), int(parts[3]), "", 0)


def string_at(machine: Machine, context: CallContext, address: BufferPointer) -> str:
    found = machine.heap.load(context.route.memory, address, 8, Scalar.POINTER)
    return found.buffer.text if isinstance(found, BufferPointer) else ""


def call(machine: Machine, context: CallContext) -> Value | Unhandled | None:
    name, arguments, route = context.name, context.arguments, context.route
    if not name.startswith(("__kmpc_", "omp", "__tgt_register_", "__atomic_")):
        return Unhandled.CALL
    if name in ("__kmpc_fork_call", "__kmpc_fork_teams"):
        return _fork(machine, context)
    if name.startswith(("__kmpc_for_static_", "__kmpc_dispatch_init", "__kmpc_dispatch_next")):
        return _schedule(machine, context)
    if name.startswith("__kmpc_omp_") and not _NO_EFFECT.match(name):
        return _task(machine, context)
    if name.startswith("__kmpc_push_num_"):
        if name == "__kmpc_push_num_threads":
            machine.has_one_thread_next = arguments[2] == 1
        else:
            machine.has_one_team_next = arguments[-2] == 1
            machine.has_thread_limit_one |= arguments[-1] == 1
    elif name == "__kmpc_serialized_parallel":
        machine.nest = (*machine.nest, Team(is_league=False, is_alone=True, directive=None))
    elif name == "__kmpc_end_serialized_parallel":
        machine.nest = machine.nest[:-1]
    elif name.startswith("__kmpc_reduce"):
        route.locks |= {machine.team}
        return 1
    elif name.startswith("__kmpc_end_reduce"):
        route.locks -= {machine.team}
    elif _TAKES_LOCK.match(name):
        route.locks |= {_lock_name(name, arguments)}
    elif _DROPS_LOCK.match(name):
        route.locks -= {_lock_name(name, arguments)}
    elif name.startswith("__kmpc_barrier"):
        for team in machine.teams[-1:]:
            team.barriers.append(tick())
    elif name == "__kmpc_flush":
        machine.flush()
    elif _ASKS_WHO.match(name):
        return unknown(FROM_THREAD)
    elif not _NO_EFFECT.match(name):
        if _ORDERS_THREADS.match(name):
            machine.synchronize()
        return Unhandled.CALL
    return unknown()


def _lock_name(function: str, arguments: Sequence[Value]) -> str:
    """All lock variables count as one, since we may not know which of them a pointer means."""
    if "critical" in function and isinstance(arguments[2], BufferPointer):
        return f"critical {arguments[2].buffer.name}"
    return "ordered" if "ordered" in function else "lock"


def _fork(machine: Machine, context: CallContext) -> Value | None:
    is_league = context.name == "__kmpc_fork_teams"
    if is_league:
        is_alone, machine.has_one_team_next = machine.has_one_team_next, False
    else:
        is_alone = machine.has_one_thread_next or machine.has_thread_limit_one
        machine.has_one_thread_next = False
    team = Team(is_league, is_alone, source_location(machine, context))
    _, _, function, *shared = context.arguments
    with machine.at_once(context.route, team):
        number = library.allocate(machine, 4)
        inner = CallContext(context.route, "", [number, number, *shared], context.spot)
        return machine.invoke(inner, function)


def _schedule(machine: Machine, context: CallContext) -> Value:
    name, arguments, route, team = context.name, context.arguments, context.route, machine.team
    pointer, size = machine.heap.pointer, 8 if "_8" in name else 4

    def give(place: int, value: Value, size: int = size) -> None:
        machine.write(route, pointer(arguments[place]), Cell(size, Scalar.INTEGER, value))

    if "dispatch_next" in name:
        give(2, unknown(FROM_THREAD), 4)
        give(3, machine.dispatched[0])
        give(4, machine.dispatched[1])
        return unknown()
    if name.endswith("_fini"):
        if team:
            team.chunk = None
        return 0
    kind = arguments[2] & _SCHEDULE_KIND if isinstance(arguments[2], int) else 0
    if team and team.is_league == (kind in _DISTRIBUTE):
        team.chunk = 1 if kind in _WITHOUT_CHUNK else machine.calculator.number(arguments[-1])
    else:
        machine.synchronize()
    if "dispatch_init" in name:
        machine.dispatched = arguments[3], arguments[4]
    else:
        give(3, unknown(FROM_THREAD), 4)
        give(6, unknown())
    return 0


def _task(machine: Machine, context: CallContext) -> Value | Unhandled | None:
    name, arguments, route = context.name, context.arguments, context.route
    if name.endswith("task_alloc"):
        task = library.allocate(machine, machine.calculator.number(arguments[3]))
        shared = library.allocate(machine, machine.calculator.number(arguments[4]))
        machine.write(route, task, Cell(8, Scalar.POINTER, shared))
        machine.write(route, task.moved(8), Cell(8, Scalar.POINTER, arguments[5]))
        machine.synchronize()
        return task
    if name not in ("__kmpc_omp_task", "__kmpc_omp_task_with_deps"):
        return Unhandled.CALL
    machine.gaps["the order of deferred tasks"] = None
    task = machine.heap.pointer(arguments[2])
    entry = machine.read(route, task.moved(8), _POINTER)
    return machine.invoke(CallContext(route, "", [arguments[1], task], context.spot), entry)
