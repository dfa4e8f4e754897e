"""Inputs and outputs, mutation, control flow, serialization and errors."""

import importlib.metadata
import subprocess
import sys

import numpy as np
import pytest
import torch
import torch.ao.nn.quantized as nnq
import torch.nn.functional as F
import tvm
from packaging.version import Version
from torch import Tensor, nn

import qrelax


def q(scale, zero_point):
    return torch.quantize_per_tensor(torch.randn(2, 3), scale, zero_point, torch.quint8)


class Containers(nn.Module):
    def forward(self, pair: list[Tensor], named: dict[str, Tensor]):
        first, second = pair
        results = [each.relu().dequantize() for each in pair]
        return {"z": second, "a": first}, results, named["x"].dequantize()


class Branches(nn.Module):
    def forward(self, x):
        if x.dim() == 2 and x.size(0) > 1:
            low, high = x - 1, x + 1
        else:
            low, high = x, x * 2
        for step in range(x.size(1)):
            low = low + step
        return low, high


class BranchesOnData(nn.Module):
    def forward(self, x):
        if x.max() > 0:
            low, high = x - 1, x + 1
        else:
            low, high = x, x * 2
        return low, high


class Overwrites(nn.Module):
    def forward(self, x):
        y = x * 2
        same, before = y.detach(), y + 0
        y += 1
        F.hardtanh(y, -1.0, 2.0, inplace=True)
        y.sigmoid_()
        return before, y, same


class OverwritesView(nn.Module):
    def forward(self, x):
        y = x * 2
        y[0].relu_()
        return y


@pytest.fixture(params=["eager", "script"])
def as_kind(request, kit):
    if request.param == "eager":
        return lambda model: model
    return kit.script


def test_each_member_of_a_container_has_its_own_scale(kit, as_kind):
    kit.check(as_kind(Containers()), [q(0.1, 20), q(0.03, 99)], {"x": q(0.5, 3)})


def test_control_flow_on_shapes(kit, as_kind):
    kit.check(as_kind(Branches()), torch.randn(2, 3))
    kit.check(as_kind(Branches()), torch.randn(1, 2))


def test_scripted_if_is_declined_by_name(kit):
    with pytest.raises(qrelax.UnsupportedError, match="prim::If"):
        kit.convert(kit.script(BranchesOnData()), torch.randn(2, 3))
    with pytest.raises(qrelax.UnsupportedError, match=r"prim::If.*batch"):
        kit.convert(kit.script(Branches()), torch.randn(2, 3), dynamic_batch=True)


def test_script_inside_an_eager_module(kit):
    kit.check(nn.Sequential(nn.ReLU(), kit.script(nn.Linear(3, 2))), torch.randn(2, 3))


def test_later_readers_see_a_write(kit, as_kind):
    kit.check(as_kind(Overwrites()), torch.randn(2, 3))


def test_write_through_a_view_is_declined(kit, as_kind):
    with pytest.raises(qrelax.UnsupportedError, match=r"aten::relu_.*another view"):
        kit.convert(as_kind(OverwritesView()), torch.randn(2, 3))


def test_quantized_writes(kit):
    def model(x):
        clamped, squashed = x.clone(), x.clone()
        nnq.ReLU6(inplace=True)(clamped)
        F.hardsigmoid(squashed, inplace=True)
        return clamped, squashed.dequantize()

    kit.check(model, q(0.1, 50))


class BuildsMask(nn.Module):
    def __init__(self, late):
        super().__init__()
        self.late = late

    def forward(self, x):
        mask = x.new_zeros(x.shape)
        mask[0, 1:] = -9.0
        y = x + mask
        if self.late:
            mask += 1
        return y + mask


def test_a_constant_may_be_built_in_place_until_the_graph_reads_it(kit, as_kind):
    kit.check(as_kind(BuildsMask(late=False)), torch.randn(2, 3))
    with pytest.raises(qrelax.UnsupportedError, match=r"aten::add_.*constant"):
        kit.convert(as_kind(BuildsMask(late=True)), torch.randn(2, 3))


def test_an_input_may_be_written_into_the_copy_of_a_constant(kit):
    weight = torch.randn(3)
    kit.check(lambda x: weight.clone().sub_(x), torch.randn(3))

    def reads_it_again(x):
        copy = weight.clone()
        return copy.sub_(x), copy * 2

    with pytest.raises(qrelax.UnsupportedError, match="constant is read again"):
        kit.convert(reads_it_again, torch.randn(3))


def test_model_and_inputs_are_left_alone(kit):
    x, count = -torch.ones(3), torch.zeros(1)
    assert kit.run(torch.relu_, x)[0].tolist() == [0, 0, 0]
    with pytest.raises(qrelax.UnsupportedError, match=r"aten::add_.*constant"):
        kit.convert(lambda x: x + count.add_(1), x)
    assert (x.tolist(), count.item()) == ([-1, -1, -1], 0)


def test_sizes_stay_symbolic(kit):
    def model(x, y):
        batch, width = x.shape
        both = torch.cat([x, y]).view(2 * batch, 1, width)
        return both[batch:], torch.ones(1, 2).expand(y.size(0), -1), x[-1]

    run = kit.compile(kit.convert(model, torch.ones(5, 3), torch.ones(5, 3), dynamic_batch=True))
    for batch in (1, 10):
        x, y = torch.randn(2, batch, 3)
        kit.assert_close(run(x, y), model(x, y))


def can_save_tensors():
    """From apache-tvm-ffi 0.1.15, TVM 0.26 and 0.27 segfault on saving any tensor."""
    if Version(importlib.metadata.version("apache-tvm-ffi")) < Version("0.1.15"):
        return True
    probe = "import tvm; tvm.ir.save_json(tvm.relax.const([1]))"
    return subprocess.run([sys.executable, "-c", probe], capture_output=True).returncode == 0


def test_module_survives_json_and_tvmscript(kit):
    if not can_save_tensors():
        pytest.skip("this TVM and apache-tvm-ffi cannot save a tensor")
    linear = nnq.Linear(3, 2)
    linear.set_weight_bias(torch.quantize_per_tensor(torch.randn(2, 3), 0.1, 0, torch.qint8), None)

    def model(x):
        return F.pad(linear(x).dequantize(), (1, 0), value=-np.inf).clamp(0.1, np.inf)

    x = q(0.1, 20)
    module = tvm.ir.load_json(tvm.ir.save_json(kit.convert(model, x, dynamic_batch=True)))
    module = tvm.script.from_source(module.script(show_meta=True))
    kit.assert_close(kit.compile(module)(x), model(x))


def test_library_survives_a_file(kit, tmp_path):
    linear = nnq.Linear(2, 1)
    weight = torch.quantize_per_tensor(torch.tensor([[1.0, -2.0]]), 0.5, 0, torch.qint8)
    linear.set_weight_bias(weight, torch.tensor([9.0]))
    x = torch.quantize_per_tensor(torch.tensor([[3.0, 1.0]]), 0.5, 20, torch.quint8)
    run = kit.compile(kit.convert(linear, x), library=tmp_path / "model.so")
    assert run(x)[0].tolist() == [[10]]


X = torch.ones(2, 3)


@pytest.mark.parametrize(
    ("model", "inputs", "error", "message"),
    [
        ("model.pt", (X,), TypeError, "must be a torch.nn.Module"),
        (nn.Linear(3, 2).state_dict(), (X,), TypeError, "state_dict"),
        (nn.ReLU(), X, TypeError, "must be a tuple"),
        (nn.ReLU(), (X, X), TypeError, "2 example inputs do not fit"),
        (nn.ReLU(), (X.numpy(),), TypeError, "not ndarray"),
        (nn.Linear(4, 2), (X,), ValueError, "aten::linear"),
        (nn.Dropout(), (X,), ValueError, r"model\.eval"),
        (nn.BatchNorm1d(3), (X,), ValueError, r"model\.eval"),
        (nn.Softplus(), (X,), qrelax.UnsupportedError, "aten::softplus"),
        (nn.ReLU(), (X.double(),), qrelax.UnsupportedError, "float64"),
    ],
)
def test_bad_input(model, inputs, error, message, capfd):
    with pytest.raises(error, match=message):
        qrelax.from_pytorch(model, inputs)
    assert not capfd.readouterr().err
