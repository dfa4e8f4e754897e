import json
import shutil
from pathlib import Path

import pytest

from quantfuzz.report.coverage import MergedCoverage
from quantfuzz.report.merge import merged

ID = "avg_pool2d-mismatch-b0d882"


def problems(*folders):
    return [(str(problem), problem.serious) for problem in merged(folders).problems]


def test_shards_add_up_and_a_bug_appears_once(make_run):
    make_run("all/1", [{"hits": 7}], shard=[1, 2], seed=5)
    other = {"id": "other", "hits": 20, "verdict": "crash"}
    make_run("all/deep/2", [other, {"hits": 2}], shard=[2, 2], seed=5)
    result = merged([Path("all")])
    assert (result.cases, result.verdicts, result.problems) == (16, {"mismatch": 14, "pass": 2}, [])
    assert [(x.id, x.hits) for x in result.findings] == [(ID, 9), ("other", 20)]
    assert result.findings[0].folder == Path("all/1/findings", ID).resolve()


def test_a_run_counts_once_however_it_is_reached(make_run):
    run = make_run("all/a")
    Path("link").symlink_to(run)
    shutil.copytree(run, "copy")
    paths = [run, run, run.resolve(), run / "summary.json", Path("all"), Path("link"), Path("copy")]
    result = merged(paths)
    assert (result.cases, result.findings[0].hits) == (8, 7)
    assert problems(*paths) == [("copy: left out, as it is a copy of all/a", False)]


def test_a_folder_of_links_to_runs(make_run):
    Path("all").mkdir()
    Path("all/link").symlink_to(make_run("a").resolve())
    assert merged([Path("all")]).findings[0].folder == Path("a/findings", ID).resolve()


@pytest.mark.parametrize("key", ["converter", "target", "tolerance", "model"])
def test_set_ups_are_kept_apart(make_run, key):
    result = merged([make_run("a"), make_run("b", **{key: "other"})])
    assert [finding.hits for finding in result.findings] == [7, 7]
    assert len(result.setups) == 2


def test_forms_of_one_bug_are_joined_under_the_simplest(make_run):
    make_run("all/a", [{"id": "longer", "matcher": {"ops": ["avg_pool1d"], "when": ["int8"]}}])
    make_run("all/b")
    make_run("all/c", [{"id": "another-op", "matcher": {"ops": ["max_pool2d"]}}])
    make_run("all/d", [{"id": "anothers-bug", "component": "tvm-compiler"}])
    hits = {finding.id: finding.hits for finding in merged([Path("all")]).findings}
    assert hits == {ID: 14, "another-op": 7, "anothers-bug": 7}


def test_what_one_run_told_apart_stays_apart(make_run):
    assert len(merged([make_run("a", [{"id": "x"}, {"id": "y"}])]).findings) == 2


@pytest.mark.parametrize("known", [False, True])
def test_the_latest_run_says_whether_a_bug_is_known(make_run, known):
    later = make_run("a", [{"known": known}], started="2026-01-01T23:30:00-02:00")
    earlier = make_run("b", [{"known": not known}], started="2026-01-02T00:00:00+00:00")
    assert [finding.known for finding in merged([later, earlier]).findings] == [known]


def test_new_findings_of_the_converter_come_first(make_run):
    findings = [
        {"id": "known", "known": True, "hits": 90},
        {"id": "pytorch", "verdict": "reference-bug", "hits": 80},
        {"id": "rare", "hits": 1},
        {"id": "frequent", "hits": 2},
    ]
    result = merged([make_run("a", findings)])
    assert [x.id for x in result.findings] == ["frequent", "rare", "pytorch", "known"]
    assert [x.fails for x in result.findings] == [True, True, False, False]


def test_an_earlier_summary_counts_only_if_it_is_named(make_run):
    earlier = (make_run("out") / "summary.json").rename("out/summary.1.json")
    out = make_run("out", [])
    assert merged([out]).findings == []
    assert "earlier runs left out: 1" in problems(out)[0][0]
    both = merged([out, earlier])
    assert (both.cases, len(both.findings), both.problems) == (16, 1, [])


@pytest.mark.parametrize(
    ("changes", "text", "serious"),
    [
        ({"finished": False}, "still running, or was killed", True),
        ({"finished": False, "interrupted": True}, "stopped early", False),
        ({"harness_errors": 2}, "harness errors: 2", True),
        ({"verdicts": {"unsupported": 8}}, "no case was conclusive", True),
        ({"verdicts": {"pass": 7, "flaky": 1}, "more": {}}, "a later quantfuzz: flaky", False),
        ({"shard": [2, 3]}, "of 3 shards, these are not here: 1, 3", False),
        ({"shard": [1, 999999]}, "10, 11, ...", False),
        ({"format": 2}, "upgrade quantfuzz", True),
        ({"cases": "many"}, "left out: cases:", True),
        ({"seconds": float("nan")}, "left out: seconds:", True),
        ({"started": "0001-01-01T00:00:00"}, "left out: started:", True),
    ],
)
def test_what_is_amiss_is_said(make_run, changes, text, serious):
    [problem] = problems(make_run("a", **changes))
    assert text in problem[0]
    assert problem[1] == serious


def test_a_lost_shard_makes_the_results_incomplete(make_run):
    assert merged([make_run(f"{k}", shard=[k, 3], seed=1) for k in (1, 3)]).incomplete


def test_a_damaged_summary_costs_only_its_run(make_run):
    summary = make_run("all/a") / "summary.json"
    summary.write_text(summary.read_text()[:100])
    make_run("all/b")
    Path("empty").mkdir()
    result = merged([Path("all"), Path("empty")])
    assert (result.cases, result.incomplete) == (8, True)
    assert [problem.place for problem in result.problems] == ["empty", "all/a/summary.json"]


@pytest.mark.parametrize("path", ["findings/gone", f"../b/findings/{ID}", "/", "a\0b"])
def test_a_folder_is_taken_from_a_run_that_has_it(make_run, path):
    lost, whole = make_run("a", [{"path": path}]), make_run("b")
    [alone] = merged([lost]).findings
    assert (alone.folder, alone.replay) == (None, None)
    assert "is missing" in problems(lost)[0][0]
    assert merged([lost, whole]).findings[0].folder == (whole / "findings" / ID).resolve()


def test_the_replay_command_has_the_runs_set_up(make_run):
    changes = {"converter_reference": "src/my file.py:convert", "tolerance": "steps=1"}
    [finding] = merged([make_run("-a", target="llvm -mcpu=znver2", **changes)]).findings
    assert finding.replay == (
        f"quantfuzz replay ./-a/findings/{ID} --converter 'src/my file.py:convert' "
        "--target 'llvm -mcpu=znver2' --tolerance steps=1"
    )


def test_a_hole_is_one_in_every_run(make_run):
    def covered(relu, holes):
        table = {"relu": {"fx": relu, "native": 2}, "elu": {"fx": 0}}
        return {"ops_by_flow": table, "seen": {"pair": 10 - len(holes)}, "holes": {"pair": holes}}

    make_run("all/a", coverage=covered(0, ["x", "y"]), declined={"no": 1})
    make_run("all/b", coverage=covered(3, ["y", "z"]), declined={"no": 2})
    make_run("all/older")
    coverage = MergedCoverage.of(merged([Path("all")]).runs)
    table = json.loads(json.dumps(coverage.ops_by_flow))  # a Counter equals one with more zeros
    assert table == {"elu": {"fx": 0}, "relu": {"fx": 3, "native": 4}}
    assert coverage.kinds == [("pair", 9, ["y"])]
    assert (coverage.unrecorded, coverage.declined) == (1, {"no": 3})
