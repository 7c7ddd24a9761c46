import random
import sys

from hypothesis import given
from hypothesis import strategies as st

from omp_lsp.analysis.fixpoint import Solution
from omp_lsp.analysis.world import World
from omp_lsp.ir.summary import Linkage, Module
from omp_lsp.model import AMENABLE, NO_OPENMP
from tests.analysis.graphs import call, function, kernel, module, parallel, random_module

COST = [("spmdized", None), ("generic", "none"), ("generic", "custom"), ("generic", "fallback")]
MODULES = st.builds(
    lambda seed, size: random_module(random.Random(seed), size, kernels=4, faults=0.15),
    st.integers(0, 10**6),
    st.integers(1, 40),
)


def verdicts(*modules, supposed=None):
    world = World(modules, linked=True)
    solution = Solution(world, supposed)
    return {each.function.symbol: tuple(solution.verdict(each)) for each in world.kernels}


def by_the_rules(summary):
    """The rules as they are stated, with no regard for speed."""
    functions = summary.functions

    def regions(name):
        return functions[name].mentions

    def reach(starts, through_regions):
        found = set(starts)
        while True:
            more = {c.callee for n in found for c in functions[n].calls} & functions.keys()
            more |= {region for n in found for region in regions(n) if through_regions}
            if more <= found:
                return found
            found |= more

    kernels = [each.symbol for each in summary.kernels]
    sequential = {name: reach([name], False) for name in kernels}
    in_parallel = reach({r for name in reach(kernels, True) for r in regions(name)}, True)
    generic = {name for name in kernels if sequential[name] & {"opaque", "serial"}}
    for _ in range(len(kernels) + 1):
        unguardable = {n for n in in_parallel | reach(generic, True) if functions[n].writes}
        generic |= {name for name in kernels if sequential[name] & unguardable}

    def verdict(name):
        if name not in generic:
            return COST[0]
        return COST[3 if "opaque" in sequential[name] else 1 + any(map(regions, sequential[name]))]

    return {name: verdict(name) for name in kernels}


@given(MODULES)
def test_the_fixpoint_equals_the_rules(summary):
    assert verdicts(summary) == by_the_rules(summary)


@given(MODULES, st.randoms(use_true_random=False))
def test_the_order_of_functions_is_of_no_account(summary, chance):
    shuffled = chance.sample(list(summary.functions.items()), len(summary.functions))
    assert verdicts(Module(dict(shuffled))) == verdicts(summary)


@given(MODULES, st.sampled_from([AMENABLE, NO_OPENMP]), st.sampled_from(["opaque", "f0"]))
def test_an_assumption_makes_no_kernel_worse(summary, assumption, symbol):
    before, after = verdicts(summary), verdicts(summary, supposed={symbol: frozenset({assumption})})
    assert all(COST.index(after[name]) <= COST.index(before[name]) for name in before)


@given(MODULES)
def test_a_kernel_is_generic_exactly_when_it_has_a_cause(summary):
    world = World([summary], linked=True)
    solution = Solution(world)
    for each in world.kernels:
        assert bool(solution.causes(each)) == (solution.verdict(each).mode == "generic")


def test_no_depth_of_calls_meets_the_recursion_limit():
    depth = 20 * sys.getrecursionlimit()
    ring = [function(f"f{n}", call(f"f{n + 1}")) for n in range(depth)]
    last = function(f"f{depth}", call("f0"), call("opaque"))
    world = World([module(kernel("k", call("f0")), *ring, last)], linked=True)
    (cause,) = Solution(world).causes(world.kernels[0])
    assert len(cause.chain) == depth + 1
    assert world.reaching_kernels(cause.node) == world.kernels


def test_local_symbols_of_one_name_are_kept_apart():
    clean = module(kernel("a", call("helper")), function("helper"))
    blocked = module(kernel("b", call("helper")), function("helper", call("opaque")))
    assert verdicts(clean, blocked) == {"a": COST[0], "b": COST[3]}


def test_a_strong_definition_replaces_a_weak_one():
    weak = module(kernel("k", call("f")), function("f", call("opaque"), linkage=Linkage.WEAK))
    assert verdicts(weak) == {"k": COST[3]}
    assert verdicts(weak, module(function("f", linkage=Linkage.STRONG))) == {"k": COST[0]}


def test_an_assumption_on_a_call_counts_for_that_call_alone():
    promised = call("opaque")._replace(assumptions=frozenset({AMENABLE}))
    summary = module(kernel("a", promised), kernel("b", promised, call("opaque")))
    assert verdicts(summary) == {"a": COST[0], "b": COST[3]}


def test_a_region_has_a_unique_kernel_only_if_one_reaches_it():
    functions = [function("own"), function("common"), function("helper", parallel("common"))]
    kernels = [kernel("a", parallel("own"), call("helper")), kernel("b", call("helper"))]
    world = World([module(*functions, *kernels)], linked=True)
    assert world.unique_kernel(world.find("own", 0)) is world.find("a", 0)
    assert world.unique_kernel(world.find("common", 0)) is None
