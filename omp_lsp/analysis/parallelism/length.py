"""The most iterations that a loop can have, as a term over what its kernel is given."""

from omp_lsp.analysis.parallelism.iteration import Iteration
from omp_lsp.analysis.polynomial import Number, constant_of, terms_of
from omp_lsp.ir.ranges import Combination, Interval, Operator, Term, Terms, exactly, inputs_of


def length_of(iteration: Iteration, terms: Terms) -> Term:
    counter = iteration.counter
    distance, step = counter.trips, 1
    if distance is None:
        distance, step = counter.distance, abs(constant_of(counter.step) or 0)
    if distance is None or not step:
        return Interval()
    total = _term(iteration, terms, distance + (step - 1))
    if any((each.name, each.offset) in terms.stores for each in inputs_of(total)):
        return Interval()
    return Combination(Operator.QUOTIENT, (total, exactly(step)))


def _term(iteration: Iteration, terms: Terms, number: Number) -> Term:
    monomials = []
    for symbols, factor in terms_of(number).items():
        product: Term = exactly(factor)
        for symbol in symbols:
            value = terms.of(iteration.values.unknowns[symbol].name, iteration.loop.header)
            product = Combination(Operator.PRODUCT, (product, value))
        monomials.append(product)
    return Combination(Operator.SUM, tuple(monomials))
