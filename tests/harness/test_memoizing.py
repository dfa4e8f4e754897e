"""What a sandbox keeps between conversions changes none of them."""

import pytest
import torch
import torch.nn.functional as F

pytest.importorskip("torchao")

from torchao.quantization.pt2e import WrapperModule, utils

from quantfuzz.checking import memoizing

EXPORT = "_get_aten_graph_module_for_pattern"


@pytest.fixture
def export(monkeypatch):
    """The function as a sandbox has it. Only its own module is changed, and only for this test."""
    monkeypatch.setattr(utils, EXPORT, getattr(utils, EXPORT))
    monkeypatch.setitem(vars(torch._ops), "Callable", torch._ops.Callable)
    monkeypatch.setattr(torch.fx.graph_module, "compile", compile, raising=False)
    with monkeypatch.context() as patch:
        patch.setattr(memoizing, "sys", type("sys", (), {"modules": {utils.__name__: utils}}))
        memoizing.install()
    return getattr(utils, EXPORT)


def pattern(function, factor):
    return WrapperModule(lambda x: function(x) * factor)


def test_a_pattern_is_exported_once_and_is_told_from_its_siblings(export):
    x = torch.tensor([-1.0, 2.0])
    for function, factor in [(torch.relu, 2), (torch.relu, 3), (torch.neg, 2), (torch.relu, 2)]:
        module = export(pattern(function, factor), (torch.randn(2),))
        assert torch.equal(module(x), function(x) * factor)
        module.graph.find_nodes(op="call_function", target=torch.ops.aten.mul.Tensor)[0].update_arg(
            1, 9
        )
        module.recompile()
    assert len(export.results) == 3


def test_a_pattern_that_holds_a_tensor_or_an_object_is_not_kept(export):
    for function, factor in [(F.gelu, torch.ones(2)), (torch.nn.ReLU(), 2)]:
        export(pattern(function, factor), (torch.randn(2),))
    assert export.results == {}


def test_graphs_with_one_source_keep_their_own_constants_and_file_names(export):
    modules = [torch.fx.symbolic_trace(torch.nn.Linear(2, 2)) for _ in range(2)]
    x = torch.ones(2)
    assert not torch.equal(modules[0](x), modules[1](x))
    assert len({type(module).forward.__code__.co_filename for module in modules}) == 2
    assert memoizing._compiled_once.cache_info().hits
