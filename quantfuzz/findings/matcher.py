"""A Matcher, which recognises a known bug by its verdict, ops and traits."""

import hashlib
import math
import re
from itertools import product
from typing import Literal, Self

from pydantic import Field, StrictBool, StrictStr, model_validator

from quantfuzz.core.verdict import ONE_STEP, ONNX_EXPORT, VALUES, Verdict
from quantfuzz.findings.traits import Features, require_known
from quantfuzz.generators.domain import known
from quantfuzz.generators.flows import ENGINES, FLOWS
from quantfuzz.generators.graph import Frozen
from quantfuzz.generators.ops import OPS

MAX_MATCHED_NODES = 4  # matching tries every choice of nodes

Names = tuple[StrictStr, ...]


class Matcher(Frozen):
    """No converters, flows or engines means any. In `ops` and `when`, `a|b` is either."""

    converters: Names = ()
    verdict: Literal["mismatch", "crash", "timeout", "reference-bug", "roundtrip-changed"]
    stage: StrictStr
    symptoms: Names = Field(min_length=1)
    message: StrictStr = ""  # a part of the explanation
    ops: Names = Field(default=(), max_length=MAX_MATCHED_NODES)  # one node for each
    flows: Names = ()
    engines: Names = ()
    when: Names = ()  # traits that the case, or those nodes, must have
    unless: Names = ()  # and must not
    max_steps: float | None = Field(default=None, gt=0)  # a larger error is another bug
    avoid: StrictBool = True  # false if most cases that meet these conditions do not fail

    @model_validator(mode="after")
    def _names_are_known(self) -> Self:
        """A misspelt name would silently match nothing."""
        known("op", [op for pattern in self.ops for op in pattern.split("|")], OPS)
        known("flow", self.flows, FLOWS)
        known("engine", self.engines, ENGINES)
        for trait in (*self.when, *self.unless):
            for alternative in trait.split("|"):
                require_known(alternative)
        return self

    def applies_to(self, converter: str) -> bool:
        return not self.converters or converter in self.converters

    def matches(self, features: Features, verdict: Verdict, any_crash: bool = False) -> bool:
        return self.describes(verdict, any_crash) and self.expects(features)

    def describes(self, verdict: Verdict, any_crash: bool = False) -> bool:
        """With `any_crash`, it does not matter how a converter chokes on an invalid file."""
        if any_crash and self.verdict == verdict.name == "crash" and self.stage != ONNX_EXPORT:
            return True
        # "ValueError" stands for that exception, wherever it is raised.
        symptoms = {verdict.symptom, verdict.symptom.partition(" in ")[0]}
        return (
            (verdict.name, verdict.stage) == (self.verdict, self.stage)
            and not symptoms.isdisjoint(self.symptoms)
            and self.message in verdict.explanation
            and verdict.distance <= (self.max_steps or math.inf)
        )

    def expects(self, features: Features) -> bool:
        """Whether the case has all that the bug needs."""
        if self.flows and set(self.flows).isdisjoint(features.flows):
            return False
        if self.engines and features.engine not in self.engines:
            return False
        choices = [
            {
                traits
                for op, traits in (*features.nodes, *features.implied)
                if op in pattern.split("|")
            }
            for pattern in self.ops
        ]
        return any(self._holds(features.traits.union(*nodes)) for nodes in product(*choices))

    def covers(self, other: "Matcher") -> bool:
        """Whether the matcher of a reduced failure has all that this one asks for.

        The same op over other axes will do, and so will a smaller error under some condition.
        This only lists new findings together. It never makes a failure known.
        """
        ours, theirs = self._without_axes(), other._without_axes()
        symptoms = {*ours.symptoms, *[ONE_STEP] * (VALUES in ours.symptoms and bool(ours.when))}
        pairs = zip(ours.ops, theirs.ops, strict=False)
        return (
            (self.verdict, self.stage, len(self.ops))
            == (other.verdict, other.stage, len(other.ops))
            and self.message == other.message
            and symptoms.issuperset(theirs.symptoms)
            and all(op in pattern.split("|") for pattern, op in pairs)
            and self._holds(frozenset(x for trait in other.when for x in trait.split("|")))
            and all(
                not a or not b or set(a) & set(b)
                for a, b in ((self.flows, other.flows), (self.engines, other.engines))
            )
        )

    def _without_axes(self) -> "Matcher":
        ops, symptoms = (
            [re.sub(r"[123][dD]", "", x) for x in xs] for xs in (self.ops, self.symptoms)
        )
        return self.replace(ops=ops, symptoms=symptoms)

    def _holds(self, traits: frozenset[str]) -> bool:
        present = all(not traits.isdisjoint(trait.split("|")) for trait in self.when)
        return present and traits.isdisjoint(self.unless)

    @property
    def id(self) -> str:
        text = self.model_dump_json(exclude={"message", "max_steps", "avoid"})
        digest = hashlib.sha256(text.encode()).hexdigest()[:6]
        return "-".join([*self.ops[-1:], self.verdict, digest])
