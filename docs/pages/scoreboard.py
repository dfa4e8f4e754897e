"""bugs.md: each converter's latest run, and its entries in the bundled corpus."""

import json
from collections import Counter
from pathlib import Path

from pages.tables import NOTICE, table

from quantfuzz.findings import corpus

_SCORES = Path(__file__).parents[1] / "scores.json"
_KINDS = ["silent", "error", "deprecated", "limit", "duplicate"]
# Any converter's run meets their bugs.
_SHARED = {"pytorch": "PyTorch", "onnx": "ONNX exporters"}


def record(run: Path) -> None:
    """Makes that run folder the latest of its converter."""
    summary = json.loads((run / "summary.json").read_text())
    scores = json.loads(_SCORES.read_text())
    kept = "converter_version", "seed", "cases", "verdicts"
    scores[summary["converter"]] = {key: summary[key] for key in kept}
    _SCORES.write_text(json.dumps(scores, indent=1, sort_keys=True) + "\n")


def _is_found(entry: corpus.Entry) -> bool:
    return entry.status == "open" and entry.origin == "campaign"


def _kind(entry: corpus.Entry) -> str:
    if entry.kind != "defect":
        return str(entry.kind)
    if not entry.supported:
        return "deprecated"
    return "silent" if _is_silent(entry) else "error"


def _is_silent(entry: corpus.Entry) -> bool:
    return bool({"values", "one-step", "shape"}.intersection(entry.matchers[0].symptoms))


def _owner(entry: corpus.Entry) -> str:
    return _SHARED.get(entry.component.partition("-")[0]) or str(entry.converter)


def headline() -> str:
    """The README repeats it."""
    counts = Counter(_kind(s.entry) for s in corpus.read(corpus.BUNDLED) if _is_found(s.entry))
    return (
        f"Campaigns found {counts['silent'] + counts['error']} defects in code that upstream"
        f" supports, {counts['silent']} of them silently wrong,"
        f" and {counts['deprecated']} in code that it has deprecated."
    )


def _score(name: str, run: dict | None, entries: list[corpus.Stored]) -> list[str]:
    counts = Counter(_kind(s.entry) for s in entries)
    label = f"[{name}](#{name.lower().replace(' ', '-')})" if entries else name
    figures = [""] * 4
    if run:
        shares = {x: f"{n / run['cases']:.0%}" for x, n in run["verdicts"].items()}
        passed = shares.get("pass") or f"{shares.get('compiled', '0%')} built, not run"
        declined = shares.get("unsupported", "0%")
        figures = [run["converter_version"], f"{run['cases']:,}", passed, declined]
    return [label, *figures, *(str(counts[kind] or "") for kind in _KINDS)]


def _row(stored: corpus.Stored) -> list[str]:
    entry, folder = stored.entry, f"../corpus/{stored.folder.name}"
    where = [f"{package} {' and '.join(seen)}" for package, seen in entry.seen_on.items()]
    where += [f"fixed in {entry.fixed_in}"] * bool(entry.fixed_in)
    where += [f"only {package}{wanted}" for package, wanted in entry.versions.items()]
    where += [f"emulated {entry.machine}"] * bool(entry.machine)
    where += [] if entry.target == "cpu" else [entry.target]
    features = {"VNNI": entry.vnni, "AVX-512": entry.avx512}.items()
    where += [f"{'with' if has else 'no'} {name}" for name, has in features if has is not None]
    files = {"script": "repro.py", "report": "report.md"}
    links = [
        f"[{x}]({folder}/{file})" for x, file in files.items() if (stored.folder / file).exists()
    ]
    links += [f"[upstream]({entry.link})"] if entry.link else []
    shows_as = "must pass" if not entry.matchers else "silent" if _is_silent(entry) else "error"
    kind = _kind(entry) if _is_found(entry) else shows_as
    return [
        ", ".join(dict.fromkeys([kind, shows_as])),
        entry.component,
        f"[{entry.title}]({folder})",
        ", ".join(links),
        ", ".join(where),
        " ".join([*entry.notes, *[f"See {entry.duplicate_of}."] * bool(entry.duplicate_of)]),
    ]


def _section(title: str, entries: list[corpus.Stored]) -> str:
    header = ["Kind", "Component", "Bug", "Links", "Where", "Notes"]
    return f"## {title}\n\n{table(header, map(_row, entries))}"


def bugs() -> str:
    stored, scores = corpus.read(corpus.BUNDLED), json.loads(_SCORES.read_text())
    found = [s for s in stored if _is_found(s.entry)]
    found.sort(key=lambda s: (_KINDS.index(_kind(s.entry)), s.entry.component, s.folder.name))
    names = sorted({*scores, *(_owner(s.entry) for s in found)}, key=lambda x: (x not in scores, x))
    owned = {name: [s for s in found if _owner(s.entry) == name] for name in names}
    header = ["Converter", "Version", "Cases", "Passed", "Declined", *map(str.title, _KINDS)]
    board = table(header, (_score(name, scores.get(name), owned[name]) for name in names))
    sections = [_section(name, entries) for name, entries in owned.items() if entries]
    restated = [s for s in stored if s not in found]
    details = "\n\n".join([*sections, _section("Restated from other people's reports", restated)])
    return f"""{NOTICE}
# Scoreboard

{headline()}
None has been reported upstream by us. An upstream link is to someone else's report.

{board}

The cases are those of one `quantfuzz run --converter NAME`, whose seed is in
[scores.json](scores.json). Each converter gets other cases, and most of those that would only hit a
frequent known bug are skipped. A failure that no entry explains may be a false alarm.
So the shares do not rank the converters, and the counts of bugs
also follow how long each was fuzzed. A bug is listed under the converter of its script, so those of
TVM's compiler are mostly under `qrelax`.

| Kind | Meaning |
|---|---|
| Silent | Wrong values or shapes, from code that upstream supports |
| Error | An exception or a crash, in such code |
| Deprecated | Either, in code that upstream has deprecated |
| Limit | Upstream states it in its docs, its source or its error message |
| Duplicate | Another entry has its cause |

Deprecated are natively quantized tensors, `torch.ao.quantization`, TorchScript and the legacy ONNX
exporter. The kinds are model-labelled, and each `entry.json` records its own. Only a script for the
emulated card needs quantfuzz. "Where" has the releases on which a bug was seen, and the first that
was seen to fix it. After an upgrade, `quantfuzz replay corpus` in a clone says which
bugs are fixed.

{details}
"""
