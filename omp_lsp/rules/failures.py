"""The pages of findings that come from the tools and the baseline, not from the analysis."""

from omp_lsp.model import Severity
from omp_lsp.rules import uncompilable
from omp_lsp.rules.pages import kernel
from omp_lsp.rules.scope import Rule

_KERNEL = """
void fill(int *a, int n) {
#pragma omp target teams distribute parallel for map(from : a[0 : n])
  for (int i = 0; i < n; i++)
    a[i] = START + i;
}
"""
COMPILE_ERROR = Rule(
    "compile-error",
    "A file does not compile",
    Severity.ERROR,
    f"""
Clang rejects the file, for the host or for the device. Only its first error is shown, so that an
editor that also runs clangd does not list each one twice.

The code also stands on each line that the front end accepts and the GPU's back end cannot compile.

## Cost
The file's kernels are not analyzed, and `check` exits with 2. Other files still get their
findings, but for those that only blame a function of the broken file. Where only the back end
stops, the kernels are analyzed and `check` exits with 1.

## Example
```c{_KERNEL}```

## Fix
Correct the source. If the real build accepts it, give omp-lsp the same flags: through a
`compile_commands.json`, or after `--`.

```c
#define START 1
{_KERNEL}```

## What a back end may reject
omp-lsp asks your compiler about each of these, and reports one only if the optimized code then
fails to compile. Without device LTO that includes functions that no kernel calls.

| Construct | What to do |
| --- | --- |
| A variable-length array, or `alloca` | Give it a constant size, or map a buffer |
| `long double` or `__float128` arithmetic | Compute in `double` |
| A local `static` with a dynamic initializer | Build with `-fno-threadsafe-statics` |
| An acquiring load, a releasing store, or a fence | A relaxed access, and `#pragma omp flush` |
| Division or conversion of an `__int128` | Narrow it first |
| A math builtin such as `__builtin_pow` | Call the function of `<math.h>` |
| The host's inline assembly or builtins | Hide them from the device |
| A computed `goto` | Use a `switch` |
""",
    uncompilable.check,
)
TOOLCHAIN = Rule(
    "toolchain",
    "A tool is missing or failed",
    Severity.ERROR,
    f"""
There is no usable clang, it does not know the architecture, it crashed or ran past `--timeout`,
or a file that describes the project is broken. The message says which.

## Cost
What depends on the tool is not analyzed or built, and the command exits with 2.

## Example
With `--arch sm_11`:

```c
#define START 1
{_KERNEL}```

## Fix
`omp-lsp doctor` lists what was found, and the command that adds what is missing. With
`--arch sm_80`:

```c
#define START 1
{_KERNEL}```
""",
)
_STDIO = "#include <stdio.h>\n\n"
_PRINT = 'printf("%d cells\\n", n);'
_PRINTS_INSIDE = _STDIO + kernel(f"{_PRINT} // new", loop="a[i] *= 2;")
_PRINTS_OUTSIDE = _STDIO + kernel(loop="a[i] *= 2;").replace("{\n", f"{{\n  {_PRINT}\n", 1)
KERNEL_REGRESSED = Rule(
    "kernel-regressed",
    "A kernel is worse than in the baseline",
    Severity.ERROR,
    f"""
With `--baseline`, a kernel that was SPMD is now generic, has a dearer state machine than it had,
or is new and generic. The state machines, from the cheapest: `none`, `custom`, `fallback`,
`runtime`.

## Cost
That of the new mode: see [OMP121](OMP121.md) and [OMP132](OMP132.md).

## Example
The baseline was written before the marked line came:

```c
{_PRINTS_INSIDE}```

## Fix
The other findings on the kernel name the cause. If the change is meant, record it with
`omp-lsp check --write-baseline FILE`. Here the host can do the printing.

```c
{_PRINTS_OUTSIDE}```
""",
)
