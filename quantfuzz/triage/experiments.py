"""Runs variants of a failing case, within what the backend declares and within a time budget."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from quantfuzz.checking import drawing
from quantfuzz.core.backend import Backend, BuiltIn
from quantfuzz.core.settings import Settings
from quantfuzz.core.verdict import Verdict
from quantfuzz.findings.failure import Failure
from quantfuzz.generators.case import Case, why_not_in_its_flow
from quantfuzz.generators.domain import why_not_buildable
from quantfuzz.generators.evaluate import InvalidGraphError
from quantfuzz.triage import isolated

Attempt = Callable[[Case, Settings, bool], Verdict]  # the flag says whether to run the converter


@dataclass
class Experiments:
    settings: Settings
    backend: Backend
    converts: bool  # or the failure is PyTorch's alone
    attempt: Attempt = isolated.attempt
    deadline: float = math.inf  # by time.monotonic()
    ran_out: bool = False
    is_probe: bool = False  # the failure itself is outside what the backend accepts

    @property
    def variants(self) -> dict[str, Sequence[str]]:
        """The values of the options that can be changed one by one."""
        return {k: x for k, x in self.backend.options.items() if k not in self.backend.build_keys}

    def with_own_build(self, failure: Failure) -> tuple["Experiments", Failure]:
        """The build that the settings ask for is moved into the case, where it can be changed."""
        backend, settings, case = self.backend, self.settings, failure.case
        if not backend.build_keys:
            return self, failure
        options = drawing.options_of(backend, case, settings).items()
        stored = {k: x for k, x in options if k in backend.build_keys or k in case.options}
        others = {k: x for k, x in settings.options.items() if k not in backend.build_keys}
        case = case.replace(options=backend.completed(stored) if self.converts else {})
        return replace(self, settings=replace(settings, options=others)), replace(
            failure, case=case
        )

    def around(self, case: Case) -> "Experiments":
        """For the variants of a case that a built-in converter may not accept."""
        if not isinstance(self.backend, BuiltIn):
            return self
        return replace(self, is_probe=not self.accepts(case))

    def accepts(self, case: Case) -> bool:
        return not self.backend.accepts or isolated.is_accepted(case, self.settings)

    def judge(self, case: Case, settings: Settings | None = None) -> Verdict | None:
        """None for a case that is not valid or not for this backend, and when time is up."""
        settings = settings or self.settings
        self.ran_out |= time.monotonic() >= self.deadline
        if self.ran_out or why_not_buildable(case) or why_not_in_its_flow(case):
            return None
        if self.converts and not drawing.is_declared(self.backend, case):
            return None
        try:
            if self.converts and not (self.is_probe or self.accepts(case)):
                return None
            return self.attempt(case, settings, self.converts)
        except InvalidGraphError:
            return None
