"""All use of llvmlite. A worker imports this as it starts."""

import functools
from typing import Any

import llvmlite.binding as llvm

from omp_lsp.ir import module, remarks

__all__ = ["as_text", "module", "remarks"]

llvm.initialize_all_targets()


@functools.cache
def _machine(triple: str) -> Any:
    return llvm.Target.from_triple(triple).create_target_machine()


def as_text(bitcode: bytes, simplify: bool) -> str:
    """llvmlite has no API for debug locations, so the readers work on what it prints."""
    with llvm.create_context() as context, llvm.parse_bitcode(bitcode, context) as parsed:
        if simplify:
            options = llvm.create_pipeline_tuning_options()
            with llvm.create_pass_builder(_machine(parsed.triple), options) as builder:
                passes = llvm.create_new_module_pass_manager()
                passes.add_sroa_pass()
                passes.add_sccp_pass()
                passes.add_simplify_cfg_pass()
                passes.run(parsed, builder)
                passes.close()
        return str(parsed)
