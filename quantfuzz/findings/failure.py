"""A Failure: a case with its failing verdict."""

from dataclasses import dataclass

from quantfuzz.core.verdict import OF_THE_CONVERTER, Verdict
from quantfuzz.generators.case import Case
from quantfuzz.generators.graph import Node


@dataclass(frozen=True)
class Failure:
    case: Case
    verdict: Verdict
    notes: tuple[str, ...] = ()  # on where it came from, for its finding

    @property
    def needs_converter(self) -> bool:
        """PyTorch can also fail when a converter asks for the model in another form."""
        own_stages = ("quantize", "reference", *self.case.roundtrips)
        return self.verdict.name in OF_THE_CONVERTER or self.verdict.stage not in own_stages

    @property
    def suspects(self) -> list[Node]:
        """The nodes behind the wrong output, or all of them."""
        graph, output = self.case.graph, self.verdict.output
        is_named = self.verdict.follows_dataflow and output in range(len(graph.outputs))
        return graph.nodes_to_blame(output or 0) if is_named else list(graph.nodes)

    @property
    def likeness(self) -> str:
        """What failures share that are listed together when they cannot be reduced."""
        verdict, ops = self.verdict, sorted({node.op for node in self.suspects})
        return " ".join([verdict.name, verdict.stage, verdict.symptom, *ops])
