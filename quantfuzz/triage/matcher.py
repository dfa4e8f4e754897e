"""Says which failures are one and the same bug."""

import hashlib
import re
from itertools import product
from typing import Literal, Self

from pydantic import Field, StrictStr, model_validator

from quantfuzz.generators.case import Frozen
from quantfuzz.generators.domain import known
from quantfuzz.generators.flows import ENGINES, FLOWS
from quantfuzz.generators.ops import OPS
from quantfuzz.triage.traits import Features
from quantfuzz.verdict import ONE_STEP, VALUES, Verdict

MAX_MATCHED_NODES = 4  # matching tries every choice of nodes

Names = tuple[StrictStr, ...]


class Matcher(Frozen):
    """No converters, flows or engines means any. In `ops` and `when`, `a|b` is either."""

    converters: Names = ()
    verdict: Literal["mismatch", "crash", "timeout", "reference-bug", "roundtrip-changed"]
    stage: StrictStr
    symptoms: Names = Field(min_length=1)
    ops: Names = Field(default=(), max_length=MAX_MATCHED_NODES)  # one node for each
    flows: Names = ()
    engines: Names = ()
    when: Names = ()  # traits that the case, or those nodes, must have
    unless: Names = ()  # and must not

    @model_validator(mode="after")
    def _names_are_known(self) -> Self:
        """A misspelt name would silently match nothing."""
        known("op", [op for pattern in self.ops for op in pattern.split("|")], OPS)
        known("flow", self.flows, FLOWS)
        known("engine", self.engines, ENGINES)
        return self

    def applies_to(self, converter: str) -> bool:
        return not self.converters or converter in self.converters

    def matches(self, features: Features, verdict: Verdict) -> bool:
        # "ValueError" stands for that exception, wherever it is raised.
        symptoms = {verdict.symptom, verdict.symptom.partition(" in ")[0]}
        same = (verdict.name, verdict.stage) == (self.verdict, self.stage)
        return same and not symptoms.isdisjoint(self.symptoms) and self.expects(features)

    def expects(self, features: Features) -> bool:
        """Whether the case has all that the bug needs."""
        if self.flows and set(self.flows).isdisjoint(features.flows):
            return False
        if self.engines and features.engine not in self.engines:
            return False
        choices = [
            {traits for op, traits in features.nodes if op in pattern.split("|")}
            for pattern in self.ops
        ]
        return any(self._holds(features.traits.union(*nodes)) for nodes in product(*choices))

    def is_kin_of(self, other: "Matcher") -> bool:
        """Whether the matcher of a reduced failure shows this bug in another form.

        That is, the same op over other axes, or a smaller error under the same conditions.
        """
        ours, theirs = self._without_axes(), other._without_axes()
        symptoms = {*ours.symptoms, *[ONE_STEP] * (VALUES in ours.symptoms and bool(ours.when))}
        pairs = zip(ours.ops, theirs.ops, strict=False)
        return (
            (self.verdict, self.stage, len(self.ops))
            == (other.verdict, other.stage, len(other.ops))
            and symptoms.issuperset(theirs.symptoms)
            and all(op in pattern.split("|") for pattern, op in pairs)
            and self._holds(frozenset(other.when))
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
        digest = hashlib.sha256(self.model_dump_json().encode()).hexdigest()[:6]
        return "-".join([*self.ops[-1:], self.verdict, digest])
