"""Pieces of Markdown and of C that several rules' pages share."""

QUIET = "#pragma omp begin assumes no_openmp\ndouble sample(void);\n#pragma omp end assumes\n\n"
"""Declares a function that keeps a kernel generic, and forces no fallback."""


def page(code: str, meaning: str, *, cost: str, example: str, fix: str) -> str:
    """`code` is what `--select` lists it by; empty if nothing does."""
    shown = f"It is listed only with `--select {code}`.\n\n" if code else ""
    return f"\n{meaning}\n\n{shown}## Cost\n{cost}\n\n## Example\n{example}\n## Fix\n{fix}"


def listing(source: str, prose: str = "") -> str:
    return (f"{prose}\n\n" if prose else "") + f"```c\n{source}```\n"


def kernel(*statements: str, loop: str = "a[i] += x;", clauses: str = "") -> str:
    """A generic kernel that runs the statements, and then `loop` in a parallel region."""
    lines = [f"    {statement}" for statement in statements]
    if loop:
        directive = f"#pragma omp parallel for {clauses}".rstrip()
        lines += [directive, "    for (int i = 0; i < n; i++)", f"      {loop}"]
    head = "void step(double *a, int n) {\n#pragma omp target teams map(tofrom : a[0 : n])\n  {"
    return "\n".join([head, *lines, "  }\n}\n"])
