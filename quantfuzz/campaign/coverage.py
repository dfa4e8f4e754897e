"""Counts what has passed conclusively, and steers the next cases towards what has not."""

import math
import random
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import count, islice, product
from pathlib import Path
from statistics import fmean, median
from typing import Any, NamedTuple

from pydantic import BaseModel

from quantfuzz.findings.traits import optional_args
from quantfuzz.generators import jsonfile
from quantfuzz.generators.case import Case
from quantfuzz.generators.domain import Domain
from quantfuzz.generators.flows import FLOWS, Flow
from quantfuzz.generators.graph import Node
from quantfuzz.generators.motifs import DECK, LONG_SUMS
from quantfuzz.generators.ops import OPS
from quantfuzz.generators.ops.base import REQUIRED, Op

FORMAT = 1

Item = tuple[str, str]  # a kind and a name, such as ("pair", "conv2d relu")

_DTYPES = ("uint8", "int8", "float32")
_OF_WEIGHTS = ("per_channel", "weight_zero_point", "int32_bias")
_MOST_CARDS = 6  # so that a hole which cannot be filled does not starve the rest


class _Hand(NamedTuple):
    """What one case of a batch is dealt, for each eight nodes that a graph may have."""

    family: str  # of flows
    ops: int
    motifs: int

    def scaled(self, domain: Domain) -> "_Hand":
        return _Hand(self.family, *(math.ceil(n * domain.max_nodes / 8) for n in self[1:]))


# Five in eight are of the flows that PyTorch still supports.
_HANDS = (
    _Hand("native", 4, 1),
    _Hand("torchao", 2, 1),
    _Hand("decomposed", 2, 2),
    _Hand("other", 1, 1),
    _Hand("decomposed", 5, 1),
    _Hand("native", 2, 2),
    _Hand("decomposed", 2, 2),
    _Hand("torchao", 1, 2),
)
_BATCHES_FOR_LONG_SUMS = 6  # such a case costs several others, and often proves nothing


def items_of(case: Case, proved: Collection[int]) -> frozenset[Item]:
    """Of the nodes behind the outputs in which a fault would have shown."""
    graph, explicit = case.graph, not FLOWS[case.flow].calibrates
    items = {("round-trip", f"{name} {case.flow}") for name in case.roundtrips if proved}
    for node in (node for output in proved for node in graph.nodes_behind(output)):
        for op in (node.op, *["relu"] * node.relu):
            items |= {("op", op), ("flow", f"{op} {case.flow}")}
        items |= {("argument", f"{node.op} {name}") for name in _classes_of(node, explicit)}
        producers = filter(None, map(graph.producer, node.inputs))
        items |= {("pair", f"{producer.op} {node.op}") for producer in producers}
        if explicit:  # elsewhere the flow chooses
            grid = graph.quantization(node.inputs[0])
            items.add(("dtype", f"{node.op} {grid.dtype if grid else 'float32'}"))
    return frozenset(items)


def _classes(op: Op) -> list[str]:
    """The ways in which a call can differ from the plainest."""
    optional = [name for name, (_, default) in op.arguments.items() if default is not REQUIRED]
    optional += [name for name in op.parameters if name not in op.required_parameters]
    return [*optional, *["relu"] * op.fuses_relu, *_OF_WEIGHTS * op.quantizes_weight]


def _classes_of(node: Node, explicit: bool) -> Iterator[str]:
    yield from (*optional_args(node), *["relu"] * node.relu)
    yield from (name for name in node.parameters if name not in OPS[node.op].required_parameters)
    if explicit and (weight := node.weight_quantization):
        present = (weight.axis is not None, any(weight.zero_points), weight.int32_bias)
        yield from (name for name, holds in zip(_OF_WEIGHTS, present, strict=True) if holds)


def _within(domain: Domain) -> dict[str, list[str]]:
    """The names of each kind that the domain holds."""
    flows = [FLOWS[name] for name in domain.flows]
    ops = list(dict.fromkeys(op for flow in flows for op in domain.ops_of(flow)))
    dtypes = _DTYPES if any(not flow.calibrates for flow in flows) else ()
    return {
        "op": ops,
        "argument": [f"{op} {name}" for op in ops for name in _classes(OPS[op])],
        "dtype": [f"{op} {dtype}" for op, dtype in product(ops, dtypes)],
        "flow": [f"{op} {flow.name}" for flow in flows for op in domain.ops_of(flow)],
        "round-trip": [f"{name} {f.name}" for f in flows for name in domain.roundtrips_of(f)],
        "pair": [f"{a} {b}" for a, b in product(ops, ops) if domain.max_nodes > 1],
    }


@dataclass(frozen=True)
class Decks:
    """Ops and flows, each as often as it deserves.

    Cases are dealt their cards in turn, so none waits as long as chance alone can make it.
    """

    ops: tuple[str, ...] = ()
    flows: tuple[str, ...] = ()

    def steer(self, domain: Domain, seed: int, batch: int) -> list[Domain]:
        """One for each case of the batch."""
        dealt = [domain] * len(_HANDS)
        # A converter lowers an op in one way for each family, so each goes through all the ops.
        for family in dict.fromkeys(hand.family for hand in _HANDS):
            hands = {at: x.scaled(domain) for at, x in enumerate(_HANDS) if x.family == family}
            own = tuple(name for name in self.flows if _family(FLOWS[name]) == family)
            key = f"{seed} {family}"
            ops = _deal(self.ops, key, batch * sum(x.ops for x in hands.values()))
            motifs = _deal(DECK, f"{key} motifs", batch * sum(x.motifs for x in hands.values()))
            flows = _deal(own or self.flows, f"{key} flows", batch * len(hands))
            for at, hand in hands.items():
                dealt[at] = replace(
                    domain,
                    wanted_ops=tuple(islice(ops, hand.ops)),
                    wanted_motifs=tuple(islice(motifs, hand.motifs)),
                    wanted_flow=next(flows, None),
                )
        turn, rest = divmod(batch + 1, _BATCHES_FOR_LONG_SUMS)
        if not rest:  # by turns in the two flows that take any grid as it is drawn
            at = 5 + turn % 2
            flow = _HANDS[at].family if _HANDS[at].family in self.flows else dealt[at].wanted_flow
            dealt[at] = replace(dealt[at], wanted_motifs=(LONG_SUMS,), wanted_flow=flow)
        return dealt


def _family(flow: Flow) -> str:
    """Torchao's flows and the other ones choose for themselves which ops they quantize."""
    if flow.anchors:
        return "other" if flow.is_deprecated else "torchao"
    return "native" if flow.native_kernels else "decomposed"


def _deal(deck: tuple[str, ...], seed: str, first: int) -> Iterator[str]:
    """The cards from that place on, in a deck that is shuffled whenever it has run out."""
    turns, place = divmod(first, len(deck) or 1)
    for turn in count(turns) if deck else ():
        yield from _shuffled(deck, random.Random(f"{seed} {turn}"))[place:]
        place = 0


def _shuffled(deck: tuple[str, ...], rng: random.Random) -> list[str]:
    """With the copies of each card evenly apart."""
    spread = [
        ((copy + start) / copies, name)
        for name, copies in Counter(deck).items()
        for start in [rng.random()]
        for copy in range(copies)
    ]
    return [name for _, name in sorted(spread)]


class Coverage(BaseModel):
    passes: dict[str, Counter[str]] = {}  # by kind, then by name
    tries: Counter[str] = Counter()  # by op, whatever the verdict

    @staticmethod
    def load(path: Path) -> "Coverage":
        return jsonfile.read(path, Coverage, FORMAT)

    def save(self, path: Path) -> None:
        jsonfile.write(path, self.model_dump(), FORMAT)

    def add(self, tried: Iterable[str], passed: frozenset[Item]) -> None:
        self.tries.update(set(tried))
        for kind, name in passed:
            self.passes.setdefault(kind, Counter())[name] += 1

    def __add__(self, other: "Coverage") -> "Coverage":
        kinds = {*self.passes, *other.passes}
        passes = {kind: self._of(kind) + other._of(kind) for kind in sorted(kinds)}
        return Coverage(passes=passes, tries=self.tries + other.tries)

    def _of(self, kind: str) -> Counter[str]:
        return self.passes.get(kind, Counter())

    def decks(self, domain: Domain) -> Decks:
        """An item is wanted in inverse proportion to its passes."""
        by_op: dict[str, dict[str, list[float]]] = {}
        by_flow: dict[str, list[float]] = {}
        for kind, names in _within(domain).items():
            for name in names:
                want, words = 1 / (1 + self._of(kind)[name]), name.split()
                if kind in ("flow", "round-trip"):
                    by_flow.setdefault(words[1], []).append(want)
                for op in {"round-trip": [], "pair": words}.get(kind, words[:1]):
                    by_op.setdefault(op, {}).setdefault(kind, []).append(want)
        ops = {op: self._weight(op, wants) for op, wants in by_op.items()}
        flows = _cards({flow: fmean(wants) for flow, wants in by_flow.items()}, most=2)
        shares = (name for name in flows for _ in range(FLOWS[name].share))
        return Decks(_cards(ops, _MOST_CARDS), tuple(shares))

    def _weight(self, op: str, wants: Mapping[str, list[float]]) -> float:
        # Each class of argument is a branch in a converter, and counts like a whole other kind.
        others = fmean(fmean(values) for kind, values in wants.items() if kind != "argument")
        # An op that never passes keeps its holes, however often it is drawn.
        success = (1 + self._of("op")[op]) / (1 + self.tries[op])
        return (others + sum(wants.get("argument", [])) / 3) * success

    def to_json(self, domain: Domain) -> dict[str, Any]:
        within = _within(domain)
        by_flow: dict[str, dict[str, int]] = {}
        for name in within["flow"]:
            op, flow = name.split()
            by_flow.setdefault(op, {})[flow] = self._of("flow")[name]
        holes = {
            kind: [n for n in names if not self._of(kind)[n]] for kind, names in within.items()
        }
        seen = {kind: len(names) - len(holes[kind]) for kind, names in within.items()}
        return {"ops_by_flow": by_flow, "seen": seen, "holes": holes}


def _cards(weights: Mapping[str, float], most: int) -> tuple[str, ...]:
    usual = median(weights.values())
    copies = {name: min(max(round(weight / usual), 1), most) for name, weight in weights.items()}
    return tuple(Counter(copies).elements())
