"""Each bundled entry is one item. An open bug must still fail, and any other case must pass."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import quantfuzz
from quantfuzz import corpus
from quantfuzz.campaign import tasks
from quantfuzz.converters import cuda_compilers, via_qrelax
from quantfuzz.expectation import compare
from quantfuzz.settings import Settings

ENTRIES = {stored.folder.name: stored for stored in corpus.read(corpus.BUNDLED)}
OPEN = [name for name, stored in ENTRIES.items() if stored.entry.status == "open"]


@pytest.mark.parametrize("name", ENTRIES)
def test_entry(name, in_worker):
    case, entry = ENTRIES[name].case(), ENTRIES[name].entry
    settings = Settings(entry.converter or "qrelax", {}, entry.target, entry.tolerance, timeout=120)
    if entry.target != "cpu" and not cuda_compilers.installed():
        pytest.skip("there is neither nvcc nor NVRTC")
    if reason := in_worker(tasks.obstacle, settings, case):
        pytest.skip(reason)
    verdict, features = in_worker(tasks.replay, settings, case)
    result = compare(verdict, features, entry, settings.converter)
    if (result.kind, verdict.name) == ("inconclusive", "compiled"):
        pytest.skip(f"it needs a GPU: {verdict.explanation}")
    if result.kind == "skipped":
        pytest.skip(result.text)
    assert result.kind == "as expected", f"{result.text}\n{result.details}"


@pytest.mark.reproducer
@pytest.mark.parametrize("name", OPEN)
def test_reproducer(name, in_worker, tmp_path):
    stored = ENTRIES[name]
    if reason := stored.entry.why_not_here() or in_worker(
        tasks.obstacle, Settings(), stored.case()
    ):
        pytest.skip(reason)
    script = stored.folder / corpus.REPRO_FILE
    assert "quantfuzz" not in script.read_text()
    result = subprocess.run([sys.executable, script], cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 1, result.stderr
    # It must fail as its entry says, and not for a slip of its own.
    symptoms = {s.partition(" in ")[0] for m in stored.entry.matchers for s in m.symptoms}
    if symptoms & {"values", "one-step", "shape", "dtype", "count"}:
        symptoms.add("AssertionError")
    assert any(symptom in result.stderr or symptom.startswith("SIG") for symptom in symptoms)


@pytest.mark.parametrize(
    ("name", "right"),
    [
        ("torch-onednn-transposed-weights", [1, 2, 3]),
        ("torch-onednn-transposed-stride", [11, 10, 12]),
        ("torch-fbgemm-depthwise-saturates", [63, 95, 63, 95, 142, 95, 63, 95, 63] * 8),
        ("torch-x86-saturates-without-vnni", [253]),
        ("torch-bilinear-same-size", [0, 100, 200]),
        ("torch-requantize-overflows", [255]),
        ("torch-qnnpack-bias-overflows", [10]),
    ],
)
def test_qrelax_gives_the_right_value_where_pytorch_does_not(name, right):
    results = []

    def convert(job):
        run = via_qrelax.convert(job)
        return lambda *arrays: results.append(run(*arrays)) or results[-1]

    quantfuzz.assert_conforms(ENTRIES[name].case(), convert)
    np.testing.assert_array_equal(results[0][0].ravel(), right)


@pytest.mark.parametrize("folder", sorted((Path(__file__).parent / "samples").iterdir()))
def test_stored_files_of_every_format_still_open(folder):
    [stored] = corpus.read(folder / "corpus")
    assert (stored.entry.status, stored.entry.matchers[0].ops) == ("open", ("avg_pool2d",))
    cases = [quantfuzz.Case.load(path) for path in sorted(folder.rglob("case.json"))]
    assert {quantfuzz.check(case).name for case in cases} == {"pass"}
    assert [corpus.Entry.load(path) for path in folder.rglob("finding.json")] == [stored.entry]
