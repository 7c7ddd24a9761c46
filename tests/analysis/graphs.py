"""Summaries made by hand or by chance, for tests of the analysis that need no compiler."""

from omp_lsp.ir.summary import Base, Call, Entry, Function, Linkage, Module, Origin, Write
from omp_lsp.model import AMENABLE, NO_OPENMP, Mode

GLOBAL_WRITE = Write((), frozenset({Origin(Base.GLOBAL, "total")}))
DECLARED = {
    "opaque": frozenset(),
    "serial": frozenset({NO_OPENMP}),
    "amenable": frozenset({AMENABLE}),
}


def call(callee):
    return Call((), callee)


def parallel(region):
    outlined = frozenset({Origin(Base.GLOBAL, region)})
    return Call((), "__kmpc_parallel_51", (*[frozenset()] * 5, outlined))


def function(symbol, *calls, writes=False, linkage=Linkage.LOCAL):
    regions = {origin.key for each in calls for origins in each.arguments for origin in origins}
    return Function(
        symbol,
        symbol,
        linkage,
        calls=calls,
        writes=(GLOBAL_WRITE,) * writes,
        mentions=frozenset(regions),
    )


def kernel(symbol, *calls, mode=Mode.GENERIC):
    made = function(symbol, *calls, linkage=Linkage.STRONG)
    return made._replace(is_kernel=True, entry=Entry(mode, mode is Mode.GENERIC))


def module(*functions):
    declared = [Function(n, n, Linkage.DECLARED, assumptions=a) for n, a in DECLARED.items()]
    return Module({each.symbol: each for each in (*declared, *functions)})


def random_module(random, functions, kernels, faults=0.05):
    """Calls mostly lead to near, later functions, and now and then back, which makes cycles."""

    def callee(number):
        step = -random.randint(0, 5) if random.random() < 0.05 else random.randint(1, 12)
        return f"f{min(max(number + step, 0), functions - 1)}"

    def calls(number):
        found = [call(callee(number)) for _ in range(random.choice((0, 1, 1, 2, 3)))]
        if random.random() < faults:
            found.append(call(random.choice(list(DECLARED))))
        if random.random() < faults:
            found.append(parallel(callee(number)))
        return found

    made = [function(f"f{n}", *calls(n), writes=random.random() < faults) for n in range(functions)]
    for number in range(kernels):
        first = [call(f"f{random.randrange(functions)}") for _ in range(2)]
        made.append(kernel(f"k{number}", *first))
    return module(*made)
