"""All use of llvmlite. A worker imports this as it starts."""

import functools
import re
from typing import Any

import llvmlite.binding as llvm

from omp_lsp.ir import module, remarks

__all__ = ["as_text", "module", "remarks"]

_HOST_TEST = re.compile(r'( = )call [\w ]*i32 @"?(?:_Z\w*\d)?omp_is_initial_device[^(\n]*\(\).*')
_UNOPTIMIZED = re.compile(r"(\nattributes #.*) optnone")
"""At -O0 clang tells every pass to leave its functions alone."""

llvm.initialize_all_targets()


@functools.cache
def _machine(triple: str) -> Any:
    return llvm.Target.from_triple(triple).create_target_machine()


def as_text(bitcode: bytes, simplify: bool) -> str:
    """llvmlite has no API for debug locations, so the readers work on what it prints."""
    with llvm.create_context() as context, llvm.parse_bitcode(bitcode, context) as parsed:
        text = _simplified(parsed) if simplify else str(parsed)
        on_host = not parsed.triple.startswith(("nvptx", "amdg"))
    if simplify and (_UNOPTIMIZED.search(text) or _asks_for_the_host(text)):
        # The answer is fixed on each side, and LLVM passes over the other side's branches.
        text = _UNOPTIMIZED.sub(r"\1", _HOST_TEST.sub(rf"\1add i32 {int(on_host)}, 0", text))
        with llvm.create_context() as context, llvm.parse_assembly(text, context) as parsed:
            return _simplified(parsed)
    return text


def _asks_for_the_host(text: str) -> bool:
    return "omp_is_initial_device" in text and _HOST_TEST.search(text) is not None


def _simplified(parsed: Any) -> str:
    options = llvm.create_pipeline_tuning_options()
    with llvm.create_pass_builder(_machine(parsed.triple), options) as builder:
        passes = llvm.create_new_module_pass_manager()
        passes.add_sroa_pass()
        passes.add_sccp_pass()
        passes.add_simplify_cfg_pass()
        passes.run(parsed, builder)
        passes.close()
    return str(parsed)
