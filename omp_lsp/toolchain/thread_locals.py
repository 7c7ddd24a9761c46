"""Makes valid the IR that clang emits for a thread-local variable on an AMD GPU.

Clang 19 and 22 cast the variable's address too early, and in a C++ wrapper not at all. Every tool
that reads such a module aborts, so we could not say which line is at fault. The back end rejects
the valid form too.
"""

import itertools
import re
from pathlib import Path

from omp_lsp.model.patterns import lazy
from omp_lsp.toolchain import backend
from omp_lsp.toolchain.gpu import Vendor
from omp_lsp.toolchain.plan import Plan
from omp_lsp.toolchain.tools import Tools

_OF_A_CAST = lazy(
    rb"^  (%\S+) = call [^@\n]*@llvm\.threadlocal\.address\.p0\(ptr [^@\n]*"
    rb"addrspacecast \(ptr addrspace\((\d+)\) (@.+) to ptr\)\)(.*)",
    re.M,
)
_WRAPPER_RETURN = lazy(
    rb"^(define [^@\n]*ptr @\"?_ZTW.*\n(?:[^}].*\n|\n)*?)  ret (ptr addrspace\(\d+\) [^,\n]+)", re.M
)
_CAST_RETURN = rb"\1  %thread.local = addrspacecast \2 to ptr\n  ret ptr %thread.local"
_UNVERIFIED = ("-mllvm", "-disable-auto-upgrade-debug-info")
"""It is the upgrade of debug information that runs the verifier as a module is read."""


def make_valid(tools: Tools, plan: Plan, bitcode: Path) -> None:
    """Rewrites the file in place, if it needs that."""
    if plan.vendor is not Vendor.AMD or b"llvm.threadlocal.address" not in bitcode.read_bytes():
        return
    text, what = bitcode.with_suffix(".tls.ll"), "reading a thread-local variable"
    done = backend.generate(tools, plan, bitcode, "-emit-llvm", text, *_UNVERIFIED)
    tools.runner.require(done, what)
    text.write_bytes(_WRAPPER_RETURN.sub(_CAST_RETURN, _cast_after_call(text.read_bytes())))
    tools.runner.require(backend.generate(tools, plan, text, "-emit-llvm-bc", bitcode), what)


def _cast_after_call(module: bytes) -> bytes:
    numbers, declarations = itertools.count(), set()

    def rewrite(call: re.Match[bytes]) -> bytes:
        result, space, variable, rest = call.groups()
        pointer, own = b"ptr addrspace(%s)" % space, b"%%thread.local.%d" % next(numbers)
        callee = b"@llvm.threadlocal.address.p%s" % space
        declarations.add((callee, b"declare %s %s(%s)\n" % (pointer, callee, pointer)))
        valid = b"  %s = call %s %s(%s %s)%s\n" % (own, pointer, callee, pointer, variable, rest)
        return valid + b"  %s = addrspacecast %s %s to ptr" % (result, pointer, own)

    rewritten = _OF_A_CAST.sub(rewrite, module)
    lacking = (line for callee, line in sorted(declarations) if callee + b"(" not in module)
    return rewritten + b"".join(lacking)
