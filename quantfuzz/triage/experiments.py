"""Runs variants of a failing case, within what the backend declares and within a time budget."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass

from quantfuzz.checking import drawing
from quantfuzz.core.backend import Backend
from quantfuzz.core.settings import Settings
from quantfuzz.core.verdict import Verdict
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

    def judge(self, case: Case, settings: Settings | None = None) -> Verdict | None:
        """None for a case that is not valid or not for this backend, and when time is up."""
        settings = settings or self.settings
        self.ran_out |= time.monotonic() >= self.deadline
        if self.ran_out or why_not_buildable(case) or why_not_in_its_flow(case):
            return None
        if self.converts and not drawing.is_declared(self.backend, case):
            return None
        try:
            if self.converts and self.backend.accepts and not isolated.is_accepted(case, settings):
                return None
            return self.attempt(case, settings, self.converts)
        except InvalidGraphError:
            return None
