"""Names as a reader gets them, and what the search for launches reads in them."""

import pytest

from omp_lsp.ir import names
from omp_lsp.ir.templates import bare_name, template_arguments


@pytest.mark.parametrize(
    ("symbol", "name"),
    [
        ("_Z1hPDF16_", "h(_Float16*)"),
        ("_ZZ1hPDF16_ENK3$_1clIiEEDaT_", "auto h(_Float16*)::$_1::operator()<int>(int) const"),
        ("_Z1bITk1CZ1hPfE3$_1EvT_Q1CIS2_E", "void b<h(float*)::$_1>(h(float*)::$_1)"),
        ("_ZZ1kPDF16_ENKUliE0_clEi", "k(_Float16*)::{lambda(int)#2}::operator()(int) const"),
        ("_ZN4mesh5sweepEPDZ99_", "mesh::sweep"),
    ],
    ids=["_Float16", "generic lambda", "concept", "second lambda", "a type of the future"],
)
def test_a_name_is_always_demangled(symbol, name):
    assert names.demangle(symbol) == name


@pytest.mark.parametrize(
    ("name", "short"),
    [
        ("scale<double>", "scale<double>"),
        ("main::$_0::operator()", "main"),
        ("g<int>::{lambda(int)#1}::operator()<float>", "g<int>"),
        ("Launcher<scale(double*, int)::$_0>::execute", "Launcher::execute"),
        ("norm<Kokkos::View<double*, Kokkos::LayoutLeft, Kokkos::HostSpace> >", "norm"),
    ],
)
def test_a_short_name(name, short):
    assert names.short(name) == short


@pytest.mark.parametrize(
    ("function", "bare", "arguments"),
    [
        ("Box<int> make(Box<Body>)", "make", set()),
        ("void a::run<f(Tag, int)::$_0>(int)", "a::run", {"f::$_0"}),
        ("L<P<(anonymous namespace)::F<int>, 2> >::go() const", "L::go", {"P", "F", "int", "2"}),
        ("void each<&(body(int))>()", "each", {"body"}),
        (
            "void r<void g<V>(V)::{lambda(int)#1}::operator()(int) const::{lambda()#2}>()",
            "r",
            {"void", "V", "g::{lambda#1}::operator()::{lambda#2}"},
        ),
        ("g<V>(V)::{lambda(int)#1}::operator()(int) const", "g::{lambda#1}::operator()", {"V"}),
    ],
)
def test_template_arguments(function, bare, arguments):
    assert (bare_name(function), template_arguments(function)) == (bare, arguments)
