"""What has been checked."""

import pytest
from builders import chain, node, noise

from quantfuzz.campaign.coverage import Coverage, items_of
from quantfuzz.findings.traits import Features
from quantfuzz.generators.domain import make_domain

DOMAIN = make_domain(["relu", "tanh", "sigmoid", "avg_pool2d"], ["native"], [])
POOL = node("avg_pool2d", 1, kernel_size=2, ceil_mode=True)
CASE = chain(node("relu"), POOL, samples=noise(1, 1, 4, 4))


def test_only_a_pass_covers():
    coverage = Coverage()
    coverage.add(CASE.graph.ops, items_of(CASE, Features.of(CASE), proved=()))
    assert not any(coverage.to_json(DOMAIN)["seen"].values())
    coverage.add(CASE.graph.ops, items_of(CASE, Features.of(CASE), proved=[0]))
    report = coverage.to_json(DOMAIN)
    assert report["seen"] == dict(op=2, argument=1, dtype=2, flow=2, pair=1, **{"round-trip": 0})
    assert sorted(report["holes"]["op"]) == ["sigmoid", "tanh"]
    assert "avg_pool2d padding" in report["holes"]["argument"]
    assert "avg_pool2d relu" in report["holes"]["pair"]


def test_an_op_that_no_conclusive_output_depends_on_is_not_covered():
    case = CASE.replace(graph=CASE.graph.replace(outputs=("t1", "t2")))
    assert {
        name for kind, name in items_of(case, Features.of(case), proved=[0]) if kind == "op"
    } == {"relu"}


def test_conditions_count_as_a_pair_only_if_one_node_has_both():
    coverage = Coverage()
    options = {"ceil_mode": True}, {"padding": 1}, {"count_include_pad": False}
    for arguments in (*options, options[0] | options[1]):
        assert coverage.met()["pairs"][0] == 0
        case = chain(node("avg_pool2d", kernel_size=2, **arguments), samples=noise(2, 2, 4, 4))
        coverage.add(case.graph.ops, items_of(case, Features.of(case), proved=[0]))
    assert coverage.met() == {"pairs": (1, 3), "triples": (0, 1)}


@pytest.mark.slow
def test_shards_differ_and_coverage_carries_over(runs):
    file = runs.folder / "state" / "coverage.json"
    flags = (*runs.small, "--cases", 6, "--jobs", 1, "--coverage", file)
    for shard in (1, 2):
        assert runs.here(*flags, "--shard", f"{shard}/2", out=f"shard{shard}") == 0
    first, second = (runs.summary(f"shard{shard}") for shard in (1, 2))
    assert first["coverage"] != second["coverage"]
    passes = sum(run["ops"].get("add", {}).get("pass", 0) for run in (first, second))
    assert passes >= Coverage.load(file).passes["op"]["add"] > passes / 2
