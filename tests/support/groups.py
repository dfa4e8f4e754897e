"""Draws a run's first groups of cases. Call it in a worker."""

from collections import Counter

from quantfuzz.campaign import tasks
from quantfuzz.campaign.cases import CaseSource
from quantfuzz.core.settings import Settings
from quantfuzz.triage.known import KnownBugs


def drawn_groups(flow):
    settings = Settings("onnxruntime", seed=3, flows=(flow,))
    plan = tasks.prepare(settings)
    source = CaseSource(plan, KnownBugs(settings, plan.backend), set(), Counter())
    return [[x.case for x in source.group([(n, at) for at in range(4)])] for n in range(4)]
