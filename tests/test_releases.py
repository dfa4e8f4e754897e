"""What users stored with a release still opens, whole. tests/samples has each format."""

import json
import shutil
from pathlib import Path

import pytest

import quantfuzz
from quantfuzz.campaign.coverage import Coverage
from quantfuzz.findings import corpus
from quantfuzz.findings.stored_verdict import StoredVerdict
from quantfuzz.report.merge import merged

SAMPLES = Path(__file__).parent / "samples"
RELEASES = [SAMPLES / "format-1" / "6cade81", SAMPLES / "format-2" / "c156880"]
LOADERS = {
    "case.json": quantfuzz.Case.load,
    "entry.json": corpus.Entry.load,
    "finding.json": corpus.Entry.load,
    "verdict.json": StoredVerdict.load,
    "coverage.json": Coverage.load,
}


@pytest.fixture(params=RELEASES, ids=lambda folder: folder.name)
def release(request):
    return request.param


@pytest.mark.parametrize("name", LOADERS)
def test_each_file_is_saved_as_it_was_read(name, tmp_path):
    files = sorted(SAMPLES.rglob(name))
    assert files
    for file in files:
        LOADERS[name](file).save(tmp_path / name)
        assert LOADERS[name](tmp_path / name) == LOADERS[name](file)
        assert (
            json.loads((tmp_path / name).read_text()).keys() >= json.loads(file.read_text()).keys()
        )


@pytest.mark.parametrize("name", ["finished", "interrupted", "checked"])
def test_a_run_folder_is_reported(name, release, cli):
    listed = json.loads((release / name / "summary.json").read_text())["findings"]
    assert {x.id for x in merged([release / name]).findings} == {x["id"] for x in listed}
    assert cli.here("report", release / name, "--html", "page.html").returncode == 0


@pytest.mark.parametrize("name", ["finished", "interrupted"])
def test_a_run_resumes_and_keeps_its_finding(name, release, cli):
    before = json.loads((release / name / "summary.json").read_text())
    shutil.copytree(release / name, cli.folder / "out")
    result = cli.run("--resume", "--seed", 2)
    assert (result.returncode, result.summary["cases"]) == (1, before["cases"])
    assert [x["path"] for x in result.findings] == [x["path"] for x in before["findings"]]
    assert result.findings[0]["title"].startswith("add_scalar with alpha")


def test_an_accepted_entry_replays_and_is_known(release, cli):
    [accepted] = corpus.read(release / "accepted")
    if reason := accepted.entry.why_not_here():
        pytest.skip(reason)
    assert cli.here("replay", release / "accepted").returncode == 0
    shutil.copytree(release / "finished", cli.folder / "out")
    assert cli.run("--resume", "--seed", 2, "--corpus", release / "accepted").returncode == 0


def test_a_bundle_is_judged(release, cli):
    assert cli.here("judge", release / "bundle", "--jobs", 1).returncode == 0


@pytest.mark.parametrize("scheme", sorted(x.name for x in SAMPLES.glob("format-2/cases/*")))
def test_a_case_keeps_its_scheme_and_passes(scheme):
    case = quantfuzz.Case.load(SAMPLES / "format-2" / "cases" / scheme / "case.json")
    assert scheme in case.schemes
    assert quantfuzz.check(case, options={"llvm": "0"}).name == "pass"


def test_a_case_keeps_its_constants_and_tied_weights():
    case = quantfuzz.Case.load(SAMPLES / "format-2" / "constants" / "case.json")
    assert [x.name for x in case.graph.constants] == ["t8", "t9"]
    assert case.graph.tied_to(case.graph.nodes[3]) == case.graph.nodes[2]
    assert quantfuzz.check(case, options={"llvm": "0"}).name == "pass"
