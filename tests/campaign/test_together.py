"""Several cases in one conversion, and several files from one export."""

import numpy as np
import pytest
import torch
from builders import chain, node, noise
from faults import FAULTS, clean
from groups import drawn_groups

import quantfuzz
from quantfuzz.campaign import together
from quantfuzz.checking.check import Check
from quantfuzz.checking.loading import resolve
from quantfuzz.core.settings import Settings
from quantfuzz.generators import joint
from quantfuzz.generators.case import Case


def case_of(op, **arguments):
    return chain(node(op, **arguments), samples=noise(1, 2, 6, 6), engine="qnnpack")


CASES = [case_of("relu"), case_of("tanh"), case_of("avg_pool2d", kernel_size=3), case_of("sigmoid")]


def checked(convert):
    """Give the verdicts' names, the cases that they are about, and the size of each conversion."""
    sizes, backend = [], resolve(convert)

    def checker(case, parts):
        sizes.append(len(case.graph.nodes))
        return Check(backend, Settings("qrelax"), parts=parts).of_case(case)

    cases, verdicts = zip(*together.check(CASES, checker), strict=True)
    return [verdict.name for verdict in verdicts], list(cases), sizes


def test_cases_that_pass_take_one_conversion():
    assert checked(clean) == (["pass"] * 4, CASES, [4])


def test_a_wrong_output_is_put_down_to_its_own_case():
    names = ["pass", "pass", "mismatch", "pass"]
    assert checked(FAULTS["floors_average_pool"].convert) == (names, CASES, [4, 1])


@pytest.mark.parametrize(
    ("error", "name"), [(RuntimeError, "crash"), (quantfuzz.Unsupported, "unsupported")]
)
def test_cases_are_split_until_the_one_that_raises_is_alone(error, name):
    def convert(job):
        if "tanh" in str(torch.jit.trace(job.model, job.example_inputs).inlined_graph):
            raise error("no tanh")
        return clean(job)

    assert checked(convert) == (["pass", name, "pass", "pass"], CASES, [4, 2, 1, 1, 2])


def test_a_failure_that_shows_only_together_is_a_finding_with_the_joined_case(tmp_path):
    def convert(job):
        run = clean(job)
        return lambda *arrays: run(*arrays[:1] * len(arrays))[::-1]

    names, cases, _ = checked(convert)
    assert names == ["mismatch", "pass", "mismatch", "pass"]  # Two of them are enough.
    cases[0].save(tmp_path / "case.json")
    loaded = Case.load(tmp_path / "case.json")
    assert quantfuzz.check(loaded, convert).name == "mismatch"
    assert quantfuzz.check(loaded, clean).name == "pass"


def test_only_cases_with_the_same_settings_are_of_one_kind():
    others = [
        CASES[0].replace(engine="fbgemm"),
        CASES[0].replace(roundtrips=("deepcopy",)),
        CASES[0].replace(options={"llvm": "0"}),
        chain(node("relu"), samples=np.ones((3, 2)), engine="qnnpack"),
    ]
    assert len({joint.kind_of(case) for case in (*CASES, *others)}) == 1 + len(others)


@pytest.mark.parametrize("flow", ["onnx_qdq", "ort_static"])
def test_the_cases_of_a_group_differ_share_work_and_load_again(flow, in_worker, tmp_path):
    pytest.importorskip("onnxruntime")
    drawn = in_worker(drawn_groups, flow)
    cases = [case for group in drawn for case in group]
    assert all(a != b for at, a in enumerate(cases) for b in cases[:at])
    share = joint.kind_of if flow == "onnx_qdq" else lambda case: repr(case.graph.nodes)
    assert sum(len(set(map(share, group))) for group in drawn) <= 0.75 * len(cases)
    for case in cases:
        case.save(tmp_path / "case.json")
        assert Case.load(tmp_path / "case.json") == case


@pytest.mark.slow
def test_a_seed_gives_the_same_joined_cases_on_any_number_of_workers(runs):
    for jobs in (1, 2):
        runs.here(*runs.small, "--cases", 24, "--jobs", jobs, out=f"on{jobs}")
    assert runs.outcome("on1") == runs.outcome("on2")
