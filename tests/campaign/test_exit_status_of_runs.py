"""`run` exits 0 only on evidence, and leaves nothing behind but its own folder."""

import json
import os
import shutil
import signal
import subprocess
import sys
from collections import Counter

import psutil
import pytest
from builders import chain, node, noise

from quantfuzz.campaign.tally import Tally
from quantfuzz.checking.loading import resolve
from quantfuzz.core.settings import Settings
from quantfuzz.findings import corpus
from quantfuzz.findings.traits import Features
from quantfuzz.triage import known

PLAIN = ("--flows", "native", "--roundtrips", "none", "--engine", "qnnpack", "--max-nodes", 1)


def deceptive(cli, name):
    return "--converter", cli.converter(f"deceptive.py:{name}"), *PLAIN, "--ops", "tanh,relu"


def unruly(cli, how, ops="tanh"):
    converter = ("--converter", cli.converter("unruly.py:convert"), "--option", f"how={how}")
    return (*converter, "--option", f"mark={cli.folder / 'mark'}", "--ops", ops, *PLAIN)


def accept_all(cli, result):
    for finding in result.findings:
        assert cli.here("accept", f"out/{finding['path']}").returncode == 0


def test_an_accepted_crash_is_no_evidence(cli):
    flags = (*deceptive(cli, "lacks_its_package"), "--cases", 8)
    accept_all(cli, first := cli.run(*flags))
    again = cli.run(*flags, "--corpus", "corpus")
    assert (first.returncode, again.returncode) == (1, 2)
    assert "no case was conclusive" in again.stderr


def test_a_pass_that_fell_back_is_no_evidence(cli):
    result = cli.run(*deceptive(cli, "falls_back"), "--cases", 8)
    assert (result.returncode, "fell back" in result.stderr) == (2, True)


@pytest.mark.parametrize(
    ("passes", "cases", "is_enough"),
    [(1, 100, False), (24, 100, False), (25, 100, True), (99, 9000, False), (100, 9000, True)],
)
def test_evidence_is_a_quarter_of_the_cases_or_a_hundred(passes, cases, is_enough):
    tally = Tally(Counter({"pass": passes, "unsupported": cases - passes}))
    assert (tally.doubt(compile_only=False) is None) == is_enough


def test_an_accepted_bug_is_avoided_and_the_summary_says_so(cli):
    flags = (*unruly(cli, "raise", "tanh,relu"), "--cases", 24)
    accept_all(cli, first := cli.run(*flags))
    again = cli.run(*flags, "--corpus", "corpus")
    [avoided] = (x for x in again.summary["avoided"] if x["id"] == first.findings[0]["id"])
    assert (again.returncode, avoided["cases"] > 5, "avoided" in again.stdout) == (0, True, True)
    assert again.summary["verdicts"]["pass"] >= 18


def test_a_retried_finding_fails_a_run_that_would_not_draw_it(cli):
    assert cli.run(*unruly(cli, "raise"), "--cases", 2, out="first").returncode == 1
    result = cli.run(*unruly(cli, "raise", "relu"), "--cases", 2, "--retry", "first")
    assert (result.returncode, "An earlier run saw it too." in result.stdout) == (1, True)


def test_a_new_run_checks_what_a_killed_one_left(runs):
    cli = runs.cli
    flags = "--timeout", "2s", "--jobs", 1, "--cases", 1, "--seed", 1
    process = runs.start(*unruly(cli, "hang"), *flags)
    runs.wait_for(lambda: runs.summary().get("unsettled"), of=process)
    runs.stop(process, signal.SIGKILL)
    result = cli.run(*unruly(cli, "raise", "relu"), "--cases", 2)
    assert (result.returncode, result.findings[0]["ops"]) == (1, ["tanh"])
    assert [*(cli.folder / "out").glob("pending.*/*.json")]


@pytest.mark.parametrize("text", ['{"mine": true}', "[1, 2]", "notes"])
def test_a_summary_of_the_users_stays_where_it_is(cli, text):
    (file := cli.folder / "out/summary.json").parent.mkdir()
    file.write_text(text)
    for command in (["run", "--cases", 1], ["check", cli.converter("deceptive.py:tower")]):
        result = cli.here(*command, "--out", "out")
        assert (result.returncode, "summary.json" in result.stderr) == (2, True)
        assert file.read_text() == text


def test_report_replaces_only_its_own_page(cli):
    cli.run(*unruly(cli, "raise", "relu"), "--cases", 1)
    assert [cli.here("report", "out").returncode for _ in range(2)] == [0, 0]
    (page := cli.folder / "out/report.html").write_text("<p>Our test results</p>")
    result = cli.here("report", "out")
    assert (result.returncode, page.read_text()) == (2, "<p>Our test results</p>")


@pytest.mark.parametrize("end", [None, signal.SIGKILL], ids=["finished", "killed"])
def test_no_detached_process_and_no_temporary_folder_outlives_a_run(runs, end, tmp_path_factory):
    scratch, mark = tmp_path_factory.mktemp("t"), runs.folder / "mark"
    flags = (*unruly(runs.cli, "detach"), "--seed", 1, "--jobs", 1, "--cases", 10**6 if end else 2)
    cache = {"TORCHINDUCTOR_CACHE_DIR": str(runs.folder / "cache")}  # which torch means to keep
    process = runs.start(*flags, env=os.environ | cache | {"TMPDIR": str(scratch)})
    if end:
        runs.wait_for(mark.exists, of=process)
        runs.stop(process, end)
    else:
        assert process.wait() == 0
    servers = [int(line) for line in mark.read_text().split()]
    runs.wait_for(lambda: not any(map(psutil.pid_exists, servers)), 20)
    runs.wait_for(lambda: not any(scratch.iterdir()), 20)


def test_no_temporary_folder_outlives_a_pool_that_is_killed_with_no_worker(runs, tmp_path_factory):
    scratch = tmp_path_factory.mktemp("t")
    program = (
        "import os, tempfile; from quantfuzz.workers.pool import Pool; pool = Pool(1);"
        "print(len(os.listdir(tempfile.gettempdir())), flush=True); os.kill(os.getpid(), 9)"
    )
    environment = os.environ | {"TMPDIR": str(scratch)}
    killed = subprocess.run([sys.executable, "-c", program], env=environment, capture_output=True)
    assert killed.returncode == -signal.SIGKILL
    assert int(killed.stdout) > 0
    runs.wait_for(lambda: not any(scratch.iterdir()), 20)


def test_a_large_corpus_costs_few_checks(tmp_path, monkeypatch):
    source = corpus.BUNDLED / "tvm-export-drops-alpha"
    entry = json.loads((source / "entry.json").read_text())
    entry["matchers"][0] |= {"converters": ["qrelax"], "ops": ["relu"], "when": []}
    for number in range(300):
        (folder := tmp_path / str(number)).mkdir()
        shutil.copy(source / "case.json", folder)
        (folder / "entry.json").write_text(json.dumps(entry | {"versions": {}}))
    settings = Settings("qrelax", corpus=(tmp_path,), no_bundled_corpus=True)
    monkeypatch.setattr(known, "why_inactive", lambda *_: "it is fixed")
    bugs = known.KnownBugs(settings, resolve("qrelax"), known.open_entries(settings, "qrelax"))
    assert (len(bugs.bugs), bugs.tried) == (300, {})
    assert not bugs.triggered_by(Features.of(chain(node("relu"), samples=noise(2))), False)
    assert len(bugs.tried) == 8
