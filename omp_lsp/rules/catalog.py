"""Every rule, by its code."""

from collections.abc import Mapping
from importlib import import_module

from omp_lsp.model.codes import read_code
from omp_lsp.rules.rule import Rule

__all__ = ["RULES", "Rule", "find_rule"]

_FILES = (
    "building.compile_error",
    "building.no_kernels",
    "building.toolchain",
    "building.undefined_symbol",
    "correctness.data_race",
    "correctness.false_assumption",
    "correctness.host_pointer",
    "correctness.lost_result",
    "correctness.miscompiled",
    "correctness.section_bounds",
    "correctness.stale_data",
    "correctness.unsafe_conversion",
    "correctness.unset_on_device",
    "parallelism.idle_threads",
    "parallelism.ignored_assumption",
    "parallelism.repeated_work",
    "parallelism.spmd_blocker",
    "parallelism.unoptimized",
    "cost.fallback",
    "cost.globalization",
    "cost.kernel_regressed",
    "cost.needless_transfer",
    "cost.relayed",
    "cost.successes",
    "cost.visible_function",
)
"""Each has a `RULE`, or `RULES` if LLVM gives one matter several numbers."""

_MODULES = [import_module(f"omp_lsp.rules.{name}") for name in _FILES]
_ALL = [rule for each in _MODULES for rule in getattr(each, "RULES", None) or [each.RULE]]
RULES: Mapping[str, Rule] = {rule.code: rule for rule in sorted(_ALL, key=lambda rule: rule.code)}


def find_rule(code: str) -> Rule | None:
    """By its code in either case, or by LLVM's number alone."""
    return RULES.get(read_code(code))
