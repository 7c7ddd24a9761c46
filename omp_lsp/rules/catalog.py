"""Every rule, by its code."""

from collections.abc import Mapping

from omp_lsp.model.codes import read_code
from omp_lsp.rules import (
    failures,
    fallback,
    false_assumption,
    globalization,
    ignored_assumption,
    miscompiled,
    no_kernels,
    on_request,
    spmd_blocker,
    undefined_symbol,
    unoptimized,
    unsafe_conversion,
    visible_function,
)
from omp_lsp.rules.scope import Rule

__all__ = ["RULES", "Rule", "find_rule"]

_ALL = (
    spmd_blocker.RULE,
    fallback.KERNEL,
    fallback.CALL,
    globalization.VARIABLE,
    globalization.CALL,
    visible_function.RULE,
    false_assumption.RULE,
    ignored_assumption.RULE,
    unoptimized.RULE,
    unsafe_conversion.RULE,
    no_kernels.RULE,
    undefined_symbol.RULE,
    miscompiled.RULE,
    failures.COMPILE_ERROR,
    failures.TOOLCHAIN,
    failures.KERNEL_REGRESSED,
    *on_request.RULES,
)
RULES: Mapping[str, Rule] = {rule.code: rule for rule in sorted(_ALL, key=lambda rule: rule.code)}


def find_rule(code: str) -> Rule | None:
    """By its code in either case, or by LLVM's number alone."""
    return RULES.get(read_code(code))
