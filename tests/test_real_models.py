"""`check` passes on real networks through qrelax, layer by layer."""

import json

import numpy as np
import pytest
import torch
import zoo

import quantfuzz

# Enough to show that a pass is not vacuous. What is left lies beside a tie.
LEAST_PINNED = 0.9
# Past the calibrated range, codes take 8 bits, and PyTorch's kernels overflow on some CPUs.
SATURATES = "torch-x86-saturates-without-vnni"
PT2E = ("resnet18", "mobilenet_v2", "mobilenet_v3", "yolo_v5", "encoder")
# These take longer to compile than to run, so their further forms use the unoptimized build.
LIGHT = ("mobilenet_v2", "mobilenet_v3", "googlenet", "inception_v3", "yolo_v5")
SMALL_PT2E = ("small_mobilenet", "small_ssd", "small_encoder")


def factories(names, under_pt2e):
    return [*names, *(f"{x}_loaded" for x in names), *(f"{x}_pt2e" for x in under_pt2e)]


@pytest.mark.parametrize("factory", factories(zoo.SMALL, SMALL_PT2E))
def test_small(factory):
    model, inputs = getattr(zoo, factory)()
    verdict = quantfuzz.check(model, "qrelax", inputs, options={"llvm": "0"})
    assert verdict.name == "pass", verdict
    assert verdict.pinned > LEAST_PINNED


def arguments(factory, folder):
    """A loaded model comes as files, as it would from a user."""
    if not factory.endswith("_loaded"):
        return [f"{zoo.__file__}:{factory}"]
    model, (example,) = getattr(zoo, factory)()
    torch.jit.save(model, folder / "model.pt")
    np.save(folder / "input.npy", example.numpy())
    return ["model.pt", "--input", "input.npy"]


@pytest.mark.real_model
@pytest.mark.parametrize("factory", factories(zoo.REAL, PT2E))
def test_real(factory, cli):
    level = 0 if factory.rpartition("_")[0] in LIGHT else 3
    result = cli("check", *arguments(factory, cli.folder), f"--option=llvm={level}", "--out=out")
    assert result.returncode == 0, result.stdout + result.stderr
    summary = json.loads((cli.folder / "out" / "summary.json").read_text())
    assert summary["verdicts"] == {"pass": 1}
    assert [x for x in summary["findings"] if x["id"] != SATURATES] == []
    assert summary["pinned"] > LEAST_PINNED
    assert [row for row in summary["layers"] if row["no_rule"] or not row["elements"]] == []


@pytest.fixture
def shipped(name, cli):
    """Export the model as its user would, and save an input and what onnxruntime makes of it."""
    import onnxruntime
    import shipping

    model, inputs = getattr(zoo, f"{name}_pt2e")()
    session = onnxruntime.InferenceSession(shipping.to_onnx(model, inputs, cli.folder))
    np.save(cli.folder / "input.npy", example := inputs[0].numpy())
    np.savez(cli.folder / "dump.npz", *session.run(None, {session.get_inputs()[0].name: example}))
    return [f"{zoo.__file__}:{name}_pt2e", "--input", "input.npy", "--reduce", "0"]


@pytest.mark.real_model
@pytest.mark.parametrize("name", zoo.REAL)
def test_a_right_file_and_its_dump_raise_no_alarm(name, shipped, cli):
    """Either is inconclusive where rounding can move the outputs as far as a gross fault would."""
    for given in (("--outputs", "dump.npz"), ("--converted", "model.onnx")):
        result = cli("check", *shipped, *given)
        summary = json.loads((cli.folder / "quantfuzz-out" / "summary.json").read_text())
        assert set(summary["verdicts"]) <= {"pass", "inconclusive"}, result.stdout + result.stderr
    passed = [row for row in summary["layers"] if row["verdict"] == "pass"]
    assert len(passed) > 0.9 * len(summary["layers"]), result.stdout


@pytest.mark.real_model
@pytest.mark.parametrize("name", ["resnet18"])
def test_a_dump_with_its_logits_reversed_is_a_mismatch(name, shipped, cli):
    np.save(cli.folder / "reversed.npy", np.load(cli.folder / "dump.npz")["arr_0"][:, ::-1])
    result = cli("check", *shipped, "--outputs", "reversed.npy")
    assert (result.returncode, "mismatch" in result.stdout) == (1, True), result.stdout
