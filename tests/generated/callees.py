"""Composes a callee, its helpers and its kernel from the ingredients."""

from dataclasses import dataclass, field, replace
from enum import Enum

from tests.generated import accesses, conditions, kernels, statements
from tests.generated.snippets import Dice, Snippet, lines
from tests.generated.truth import Promise, Truth, ingredient


class File(Enum):
    """Where a function is defined. Each value is a path, less a source's suffix."""

    CALLEES = "common/callees"
    HELPERS = "common/helpers"
    INLINE = "common/inline.h"
    SOLVER = "solver/variant"
    BENCH = "bench/variant"
    MOCK = "mock/main"


@dataclass(frozen=True)
class Function:
    name: str
    file: File
    body: Snippet
    static: bool = False
    returns_class: bool = False

    @property
    def head(self):
        result = "Histogram" if self.returns_class else "double"
        return f"{'static inline ' * self.static}{result} {self.name}(double x, double *data)"

    @property
    def text(self):
        end = "return x;"
        if self.returns_class:
            end = "Histogram result;\nresult.counts[(int)x & 3] += 1;\nreturn result;"
        return lines(self.body.above, self.head + " {", self.body.code, end, "}")


@dataclass(frozen=True)
class Callee:
    """A function that a kernel in another file calls, so that the kernel needs a promise."""

    name: str
    promise: Promise
    """The promise that the callee was built to keep or to break."""
    truth: Truth
    """Of the function, with all its definitions and its kernel."""
    functions: tuple[Function, ...]
    kernel: Snippet


def random_callee(dice):
    """Half are harmless. The rest have one harm, so that no second one can cover for a miss."""
    promise = dice.choices([Promise.AMENABLE, Promise.NO_OPENMP, Promise.NOESCAPE], [6, 2, 3])[0]
    composer = _Composer(dice, promise, f"callee{next(dice.numbers)}")
    harmful = dice.chance(0.5)
    callee = composer.harmful() if harmful else composer.harmless()
    assert callee.truth.causes(promise) if harmful else callee.truth.keeps(promise)
    return callee


@dataclass
class _Composer:
    dice: Dice
    promise: Promise
    name: str
    functions: list = field(default_factory=list)

    def harmless(self):
        core = self.filler()
        if self.dice.chance(0.05):
            core = self.call_that_differs_by_program(self.filler())
        return self.callee(core)

    def harmful(self):
        dice = self.dice
        if self.promise is Promise.AMENABLE and dice.chance(0.3):
            return self.with_hazardous_kernel()
        if self.promise is Promise.NOESCAPE and dice.chance(0.15):
            return self.with_host_only_definition()
        if self.promise is Promise.NOESCAPE and dice.chance(0.2):
            return self.callee(conditions.run_on_the_host(dice, accesses.kept_pointer(dice)))
        if dice.chance(0.12):
            return self.callee(self.call_that_differs_by_program(self.harm()))
        return self.callee(self.harm(), switched_off=dice.chance(0.2))

    def with_hazardous_kernel(self):
        dice = self.dice
        if dice.cpp and dice.chance(0.25):
            return self.callee(self.filler(), call=kernels.CALL_FOR_CLASS_RESULT)
        if dice.chance(0.45):
            call, core = dice.choice(kernels.HAZARDOUS_PAIRS)
            return self.callee(core, call=call)
        return self.callee(self.filler(), call=dice.choice(kernels.HAZARDOUS_CALLS))

    def with_host_only_definition(self):
        body = accesses.kept_pointer(self.dice)
        body = replace(body, truth=body.truth.through("host-only definition"))
        self.functions.append(Function(self.name, File.MOCK, body))
        return self.callee(self.filler())

    def harm(self):
        dice = self.dice
        if self.promise is Promise.NO_OPENMP:
            return dice.draw(statements.OPENMP)
        if dice.chance(0.08):
            return dice.draw(
                [each for each in statements.OPENMP if each.truth.causes(self.promise)]
            )
        if self.promise is Promise.NOESCAPE or dice.chance(0.55):
            return accesses.harmful_access(dice, self.promise)
        if dice.chance(0.35):
            return dice.draw(conditions.SEEMINGLY_NEVER).around(dice.draw([statements.PRINTF]))
        return dice.draw(statements.SIDE_EFFECTS + statements.THREAD_QUERIES)

    def filler(self):
        """A statement that keeps the promise, though it may break another."""
        dice = self.dice
        if dice.chance(0.3):
            return accesses.harmless_access(dice, self.promise)
        if dice.chance(0.12):
            return conditions.never_run(dice, dice.draw([statements.PRINTF]))
        if dice.chance(0.06):
            return dice.draw(conditions.IN_THE_OTHER_BUILD).around(dice.draw(statements.PURE))
        if self.promise is not Promise.AMENABLE and dice.chance(0.2):
            return dice.draw(statements.SIDE_EFFECTS)
        return dice.draw(statements.PURE)

    def among_filler(self, core):
        if self.dice.chance(0.25):
            core = self.dice.draw(conditions.AT_RUN_TIME).around(core)
        if self.dice.chance(0.3):
            core = self.filler() + core
        return core + self.filler() if self.dice.chance(0.3) else core

    def call_that_differs_by_program(self, in_bench):
        name = f"variant{next(self.dice.numbers)}"
        definitions = [
            Function(name, File.SOLVER, self.filler()),
            Function(name, File.BENCH, in_bench),
        ]
        self.functions += definitions
        truth = definitions[0].body.truth | in_bench.truth.through("other program")
        return Snippet(truth, f"x = {name}(x, data);")

    def call_of_helper(self, body, file, caller_file):
        name = f"helper{next(self.dice.numbers)}"
        place = "another file"
        if file is caller_file or file is File.INLINE:
            place = "the same file" if file is caller_file else "a header"
        self.functions.append(Function(name, file, body, static=place != "another file"))
        return Snippet(body.truth.through(f"helper in {place}"), f"x = {name}(x, data);")

    def nested(self, core, switched_off):
        """The callee's body, which reaches `core` through up to three helpers."""
        dice, files = self.dice, [File.CALLEES]
        for _ in range(dice.choice([0, 0, 1, 1, 2, 3])):
            # One source alone includes the header, so that it may define variables.
            header = [File.INLINE] if files[-1] is File.CALLEES else []
            files.append(dice.choice([files[-1], File.HELPERS, *header]))
        switch_depth = dice.randrange(len(files)) if switched_off else None
        for depth in reversed(range(len(files))):
            if depth == switch_depth:
                core = dice.draw(conditions.IN_THE_OTHER_BUILD).around(core)
            core = self.among_filler(core)
            if depth:
                core = self.call_of_helper(core, files[depth], files[depth - 1])
        return core

    def callee(self, core, switched_off=False, call=None):
        dice, body = self.dice, self.nested(core, switched_off)
        returns_class = call is kernels.CALL_FOR_CLASS_RESULT
        self.functions.append(Function(self.name, File.CALLEES, body, returns_class=returns_class))
        if self.promise is Promise.NOESCAPE:
            kernel = dice.draw([kernels.GLOBALIZING])
        else:
            call = dice.draw([call] if call else kernels.SAFE_CALLS)
            kernel = dice.draw(kernels.GENERIC).around(call)
        truth = kernel.truth | ingredient("C++" if dice.cpp else "C")
        for function in self.functions:
            if function.name == self.name:
                truth |= function.body.truth
        kernel = replace(kernel, code=kernel.code.replace("$callee", self.name))
        return Callee(self.name, self.promise, truth, tuple(self.functions), kernel)
