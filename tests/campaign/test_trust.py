"""A run loses no finding, reports each bug once, and leaves the user's files alone."""

import json
import shutil
from pathlib import Path

import pytest

from quantfuzz.findings import corpus

SAMPLES = Path(__file__).parents[1] / "samples" / "format-1"
PLAIN = ("--flows", "native", "--roundtrips", "none", "--engine", "qnnpack", "--max-nodes", 1)


def unruly(cli, how):
    converter = ("--converter", cli.converter("unruly.py:convert"), "--option", f"how={how}")
    return (*converter, "--option", f"mark={cli.folder / 'mark'}", "--ops", "tanh", *PLAIN)


@pytest.mark.parametrize("name", ["state.json", "pending/3.json"])
def test_a_file_of_the_users_that_a_run_would_replace_is_refused(cli, name):
    (file := cli.folder / "out" / name).parent.mkdir(parents=True)
    file.write_text('{"format": 1, "mine": true}')
    result = cli.here("run", "--out", "out", "--cases", 1)
    assert (result.returncode, name in result.stderr, file.exists()) == (2, True, True)


def test_other_files_of_the_users_stay(cli):
    (file := cli.folder / "out/pending/notes.txt").parent.mkdir(parents=True)
    file.touch()
    assert cli.run(*unruly(cli, "raise"), "--cases", 2, "--reduce", 0).returncode == 1
    assert [*file.parent.iterdir()] == [file]


def test_a_failure_that_does_not_repeat_is_a_flaky_finding_with_no_matcher(cli):
    result = cli.run(*unruly(cli, "flaky"), "--cases", 4)
    [finding] = result.findings
    assert (result.returncode, "flaky" in finding["notes"][0]) == (1, True)
    assert not corpus.Entry.load(cli.folder / "out" / finding["path"] / "finding.json").matchers
    assert cli.run("--resume").returncode == 1


def test_a_pending_failure_that_does_not_repeat_on_resuming_is_kept(cli):
    first = cli.run(*unruly(cli, "flaky"), "--cases", 2, "--reduce", 0)
    [finding], out = first.findings, cli.folder / "out"
    state = json.loads((out / "state.json").read_text())
    index = str(finding["first_case"])
    state |= {"pending": {index: 1.0}, "provisional": [finding["path"]], "hits": []}
    state["verdicts"] = {index: {"name": "crash", "stage": "lower", "symptom": "RuntimeError"}}
    (out / "state.json").write_text(json.dumps(state))
    (out / "pending").mkdir()
    shutil.copy(out / finding["path"] / "case.json", out / "pending" / f"{index}.json")
    resumed = cli.run("--resume", "--reduce", "1m")
    [kept] = resumed.findings
    assert (resumed.returncode, kept["path"], kept["verdict"]) == (1, finding["path"], "crash")
    assert "flaky" in kept["notes"][0]


@pytest.mark.parametrize("budget", ["0", "1ms"])
def test_an_unfinished_reduction_makes_no_matcher_and_skips_no_case(cli, budget):
    result = cli.run(*unruly(cli, "raise"), "--cases", 40, "--reduce", budget)
    assert result.returncode == 1
    for finding in result.findings:
        assert finding["id"] not in [bug["id"] for bug in result.summary["avoided"]]
        assert "--reduce" in finding["notes"][0]
        assert not corpus.Entry.load(cli.folder / "out" / finding["path"] / "finding.json").matchers


def test_the_reproducer_of_a_converter_that_exits_with_0_fails(cli):
    [finding] = cli.run(*unruly(cli, "sys.exit"), "--cases", 3).findings
    assert cli.python(cli.folder / "out" / finding["path"] / "repro.py").returncode == 1


def test_resuming_takes_new_entries_and_settings_that_equal_the_default(cli):
    (cli.folder / "pyproject.toml").write_text("[tool.quantfuzz]\n")
    [finding] = cli.run(*unruly(cli, "raise"), "--cases", 2, "--timeout", 99).findings
    assert cli.here("accept", f"out/{finding['path']}").returncode == 0
    (cli.folder / "corpus" / finding["id"]).rename(cli.folder / "elsewhere")
    (cli.folder / "corpus" / "renamed").symlink_to(cli.folder / "elsewhere")
    resumed = cli.run("--resume", "--timeout", 30)
    assert [(x["id"], x["known"]) for x in resumed.findings] == [("renamed", True)]
    assert (resumed.returncode, "no case was conclusive" in resumed.stderr) == (2, True)
    assert json.loads((cli.folder / "out/state.json").read_text())["arguments"]["timeout"] == 30
    refused = cli.here("run", "--resume", "--out", "out", "--max-nodes", 8)
    assert (refused.returncode, "has --max-nodes 1" in refused.stderr) == (2, True)


def test_an_invalid_graph_in_an_entry_is_named(cli):
    entry = shutil.copytree(
        corpus.BUNDLED / "torch-qnnpack-avg-pool-divisor", cli.folder / "bugs/a"
    )
    case = json.loads((entry / "case.json").read_text())
    case["graph"]["nodes"][0]["args"]["kernel_size"] = [50, 50]
    (entry / "case.json").write_text(json.dumps(case))
    result = cli.here("run", "--corpus", "bugs", "--ops", "avg_pool2d", *PLAIN, "--seed", 1)
    assert (result.returncode, "bugs/a/case.json: graph" in result.stderr) == (2, True)


def test_one_fault_under_several_ops_is_one_finding_that_lists_them(cli):
    converter = ("--converter", cli.converter("faults.py:clip_does_nothing"))
    flags = ("--ops", "relu6,hardtanh,clamp", "--flows", "decomposed", "--max-nodes", 1)
    [finding] = cli.run(*converter, *flags, "--roundtrips", "none", "--cases", 8).findings
    assert finding["forms"]
    assert len([*(cli.folder / "out" / finding["path"]).glob("forms/*.py")]) == len(
        finding["forms"]
    )


def test_a_clean_run_ends_with_a_few_lines_that_say_what_it_avoided(cli):
    flags = ("--converter", cli.converter("controls.py:float_sums"), "--ops", "avg_pool2d,softmax")
    result = cli.run(*flags, *PLAIN, "--cases", 64)
    assert len(result.summary["avoided"]) > 1
    assert (result.returncode, result.stdout.count("avoided "), result.stderr) == (0, 1, "")
    assert len(result.stdout.partition("\n64 cases")[2].splitlines()) <= 10


@pytest.mark.slow
def test_hardmax_for_softmax_is_not_the_known_bug_of_one_step(cli):
    pytest.importorskip("onnxruntime")
    entry = shutil.copytree(corpus.BUNDLED / "ort-softmax-one-step", cli.folder / "bugs/softmax")
    text = (entry / "entry.json").read_text().replace('["onnxruntime"]', '["hardmax:convert"]')
    (entry / "entry.json").write_text(text.replace('"one-step"', '"one-step", "values"'))
    flags = ("--converter", cli.converter("hardmax.py:convert"), "--corpus", "bugs", "--reduce", 0)
    flags += ("--schemes", "int8")
    result = cli.run(*flags, "--cases", 4, "--ops", "softmax", "--flows", "decomposed", *PLAIN[2:])
    [finding] = [x for x in result.findings if x["component"] != corpus.EXPORTER]
    assert (result.returncode, finding["ops"], finding["known"]) == (1, ["softmax"], False)
