"""Writes the pages that come from the code and the corpus. Run: python docs/generate.py"""

from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

from quantfuzz.findings import corpus
from quantfuzz.generators.flows import FLOWS, Flow
from quantfuzz.generators.ops import OPS
from quantfuzz.generators.ops.base import Op
from quantfuzz.generators.roundtrips import ROUNDTRIPS
from quantfuzz.generators.schemes import SCHEMES

NOTICE = "<!-- Written by docs/generate.py. Edit that, not this. -->"
_GROUPS = {
    "supported": "Defects in supported code",
    "old": "Defects in deprecated code",
    "limit": "Stated limits",
    "duplicate": "Duplicates",
}


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(
        "| " + " | ".join(c.replace("|", "\\|") for c in line) + " |" for line in lines
    )


def cell(op: Op, flow: Flow) -> str:
    if not flow.takes_op(op.name):
        return "-"
    has_kernel = op.name == "linear" if flow.scales_at_run_time else op.kernel != "none"
    return ("K" if flow.native_kernels and has_kernel else "F") + "+" * (
        op.name in (flow.anchors or ())
    )


def coverage() -> str:
    flows = [[f"`{f.name}`", f.summary, ", ".join(f.roundtrips)] for f in FLOWS.values()]
    schemes = [
        [f"`{name}`", summary, ", ".join(f.name for f in FLOWS.values() if name in f.schemes)]
        for name, summary in SCHEMES.items()
    ]
    trips = [[f"`{trip.name}`", trip.summary] for trip in ROUNDTRIPS.values()]
    ops = [[f"`{op.name}`", *(cell(op, flow) for flow in FLOWS.values())] for op in OPS.values()]
    return f"""{NOTICE}
# Schemes, flows, round-trips and ops

## Schemes

{table(["Scheme", "What it is", "Flows"], schemes)}

A case may have several, such as int4 weights under per-token activations in bfloat16. `--schemes`
allows only the named ones. Groups hold 2 to 512 weights. torchao's MX formats are not drawn, and
qrelax declines them.

## Flows

{table(["Flow", "How the model is quantized", "PyTorch round-trips"], flows)}

Flows that calibrate vary their observers (min-max, moving average, histogram), per-tensor and
per-channel weights, symmetric and reduced ranges, and 7-bit or 8-bit weights. All vary the engine.
Five cases in eight use a flow that PyTorch still supports: `decomposed`, `pt2e` or `torchao`.
A check fails with a harness error if its model ran no quantized op.

## Round-trips

{table(["Round-trip", "What it does"], trips)}

They are drawn alone and in chains. PyTorch's result must not change by a bit, but for the
[order of a float sum](cli.md#verdicts). The three `tvm_` ones go with every flow, under the
built-in TVM converters.

## Ops by flow

- **K**: PyTorch has a quantized kernel. A call that the kernel refuses runs as F.
- **F**: it runs in float, between a dequantize and a quantize where the flow puts them.
- **+**: the flow is sure to quantize it, so each of its graphs starts with such an op.
- **-**: not drawn. The flow has no form of it. With a batch norm, `convert_pt2e` takes over 30
  seconds.

{table(["Op", *FLOWS], ops)}
"""


def _found() -> list[corpus.Stored]:
    """The open entries that campaigns found."""
    stored = corpus.read(corpus.BUNDLED)
    return [s for s in stored if s.entry.status == "open" and s.entry.origin == "campaign"]


def _group(entry: corpus.Entry) -> str:
    return str(entry.kind if entry.kind != "defect" else "supported" if entry.supported else "old")


def is_silent(entry: corpus.Entry) -> bool:
    return bool({"values", "one-step", "shape"}.intersection(entry.matchers[0].symptoms))


def headline() -> str:
    """The README repeats it."""
    entries = [s.entry for s in _found()]
    counts = Counter(map(_group, entries))
    supported = [entry for entry in entries if _group(entry) == "supported"]
    return (
        f"Campaigns found {len(supported)} defects in code that upstream supports,"
        f" {sum(map(is_silent, supported))} of them silently wrong,"
        f" and {counts['old']} in code that it has deprecated."
    )


def bugs() -> str:
    found = _found()
    restated = [s for s in corpus.read(corpus.BUNDLED) if s not in found]
    groups = {key: [s for s in found if _group(s.entry) == key] for key in _GROUPS}

    def rows(entries: Iterable[corpus.Stored]) -> str:
        return table(
            ["Component", "Bug", "Shows as", "Where", "Notes", "Upstream"],
            (row(s) for s in sorted(entries, key=lambda s: (s.entry.component, s.folder.name))),
        )

    def section(key: str) -> str:
        counts = sorted(Counter(s.entry.component for s in groups[key]).items())
        by_component = ", ".join(f"{count} in {name}" for name, count in counts)
        return f"## {_GROUPS[key]}\n\n{by_component}.\n\n{rows(groups[key])}"

    sections = "\n\n".join(map(section, _GROUPS))
    return f"""{NOTICE}
# Bugs in the bundled corpus

{headline()}
Another {len(groups["limit"])} entries are limits that upstream states, and \
{len(groups["duplicate"])} are duplicates.
None has been reported upstream by us. A link is to someone else's report of the same behaviour.

The classes are model-labelled, and each `entry.json` records its own. Deprecated are natively
quantized tensors, `torch.ao.quantization`, TorchScript and the legacy ONNX exporter. A limit is
stated in upstream's docs, its source or its error message. Each open entry has a `repro.py` that
needs no quantfuzz.

{sections}

## Restated from other people's reports

{rows(restated)}
"""


def row(stored: corpus.Stored) -> list[str]:
    entry = stored.entry
    where = [f"{package}{wanted}" for package, wanted in entry.versions.items()]
    where += [] if entry.target == "cpu" else [entry.target]
    where += [] if entry.vnni is None else [f"{'with' if entry.vnni else 'no'} VNNI"]
    return [
        entry.component,
        f"[{entry.title}](../corpus/{stored.folder.name})",
        "must pass" if not entry.matchers else "wrong results" if is_silent(entry) else "an error",
        ", ".join(where),
        " ".join([*entry.notes, *[f"See {entry.duplicate_of}."] * bool(entry.duplicate_of)]),
        f"[{entry.link.rpartition('/')[2]}]({entry.link})" if entry.link else "",
    ]


PAGES = {"coverage.md": coverage, "bugs.md": bugs}

if __name__ == "__main__":
    for name, page in PAGES.items():
        Path(__file__).with_name(name).write_text(page())
