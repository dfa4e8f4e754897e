"""Which schemes a converter is given."""

import json

import pytest

import quantfuzz
from quantfuzz.checking import drawing
from quantfuzz.checking.loading import resolve
from quantfuzz.core.settings import Settings
from quantfuzz.generators.schemes import SCHEMES
from quantfuzz.generators.strategies import draw


def drawn(declarations, seeds=4, **settings):
    backend = resolve(quantfuzz.converter(**declarations)(lambda job: None))
    domain = drawing.domain_of(backend, Settings("", max_nodes=3, **settings))
    cases = [case for seed in range(seeds) for case in draw(domain, seed)]
    assert all(drawing.is_declared(backend, case) for case in cases)
    return cases


def test_a_converter_that_names_no_schemes_gets_constants_and_every_scheme():
    cases = drawn({"ops": ["linear", "add"], "flows": ["decomposed"]}, seeds=8)
    assert len(set().union(*(case.schemes for case in cases))) > 5
    assert any(case.graph.constants for case in cases)


def test_a_converter_gets_the_schemes_that_it_declares():
    cases = drawn({"flows": ["decomposed"], "schemes": ["int16", "float16"]})
    assert set().union(*(case.schemes for case in cases)) == {"int16", "float16"}


@pytest.mark.parametrize("scheme", SCHEMES)
def test_each_scheme_can_be_asked_for_and_is_stored_whole(scheme, tmp_path):
    cases = drawn({}, seeds=1, schemes=(scheme,))
    assert set().union(*(case.schemes for case in cases)) == {scheme}
    for case in cases:
        case.save(tmp_path / "case.json")
        assert quantfuzz.Case.load(tmp_path / "case.json") == case


def test_the_list_has_each_scheme(cli):
    listed = json.loads(cli.here("list", "--json").stdout)["schemes"]
    assert [each["name"] for each in listed] == list(SCHEMES)
