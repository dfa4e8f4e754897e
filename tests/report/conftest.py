import itertools
import json
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest

from quantfuzz import cli

SAMPLES = Path(__file__).parents[1] / "samples" / "format-1"
SUMMARY = json.loads((SAMPLES / "run" / "summary.json").read_text())
[LISTED] = SUMMARY["findings"]

HOSTILE = (
    "</pre></title></style><script>alert(1)</script><img src=x onerror=alert(1)> \"'&amp; ]]> "
    "{{ 7 * 7 }} | `a` ``` *b* _c_ ~~d~~ $e$ [f](g) \\| @octocat #1 :tada: www.example.com "
    "https://example.com \x00\x1b[2J \ud800 \uffff \u202e é\n# h\n- i"
)


@pytest.fixture
def hostile():
    return HOSTILE


@pytest.fixture
def make_run(tmp_path, monkeypatch):
    """Writes a run like the released sample, with changes to its summary and to each finding."""
    monkeypatch.chdir(tmp_path)
    seeds = itertools.count()

    def make(name, findings=({},), **changes):
        Path(name).mkdir(parents=True, exist_ok=True)
        listed = []
        for own in map(dict, findings):
            id = own.setdefault("id", LISTED["id"])
            folder = Path(name, "findings", id)
            shutil.copytree(own.pop("source", SAMPLES / "run" / LISTED["path"]), folder)
            if stored := own.pop("stored", None):
                verdict = json.loads((SAMPLES / "verdict" / "verdict.json").read_text())
                (folder / "verdict.json").write_text(json.dumps({**verdict, **stored}))
            if matcher := own.pop("matcher", None):
                entry = json.loads((folder / "finding.json").read_text())
                entry["matchers"][0].update(matcher)
                (folder / "finding.json").write_text(json.dumps(entry))
            if (entry_file := folder / "entry.json").exists():
                entry_file.rename(folder / "finding.json")
            listed.append({**LISTED, "path": f"findings/{id}", **own})
        changes.setdefault("verdicts", SUMMARY["verdicts"] if listed else {"pass": 8})
        summary = {**SUMMARY, "seed": next(seeds), "findings": listed, **changes}
        Path(name, "summary.json").write_text(json.dumps(summary))
        return Path(name)

    return make


@pytest.fixture
def hostile_runs(make_run):
    """Every text that a run or a check can hold."""
    text, counts = HOSTILE, {HOSTILE: 1, "unsupported": 1, "pass": 1}
    finding = dict.fromkeys(("title", "component", "stage", "layer", "verdict"), text)
    finding |= {"notes": [text], "stored": {"explanation": text}}
    shared = dict.fromkeys(("converter", "converter_version", "target", "tolerance", "cpu"), text)
    shared |= {"verdicts": counts, "versions": {text: text}}
    coverage = {"ops_by_flow": {text: {text: 0}}, "seen": {text: 1}, "holes": {text: [text]}}
    tables = {"declined": {text: 1}, "ops": {text: counts}, "coverage": coverage}
    run = make_run("runs/<b> 'a' `x` \udcff", [finding], **shared, **tables)
    (run / LISTED["path"] / "repro.py").write_text(text, errors="backslashreplace")
    layer = {"name": text, "op": text, "verdict": text, "outside": 1}
    said = {"layers": [layer], "explanation": text, "notes": [text]}
    make_run("runs/check", [], command="check", model=text, **said, **shared)
    return Path("runs")


@pytest.fixture
def report(tmp_path, monkeypatch, capsys):
    """Runs the command in this process, for all three forms."""
    monkeypatch.chdir(tmp_path)
    files = {form: tmp_path / f"written.{form}" for form in ("html", "junit", "markdown")}

    def run(*args):
        flags = [word for form, path in files.items() for word in (f"--{form}", path)]
        status = cli.main(["report", *map(str, [*flags, *args])])
        out, err = capsys.readouterr()
        texts = {form: path.read_text("utf-8") for form, path in files.items() if path.exists()}
        return SimpleNamespace(status=status, out=out, err=err, page=files["html"], **texts)

    return run
