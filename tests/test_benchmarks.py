"""The survey behind the benchmarks tells the rules apart. Nothing here is timed."""

from builders import chain, node, noise
from survey import CLEAN, ENVELOPE, HERE, RULES, survey

FLOORS, CLIPS = (
    f"{HERE / 'faults.py'}:{name}" for name in ("floors_average_pool", "clip_does_nothing")
)


def test_a_fault_of_one_step_passes_the_rule_of_one_step(in_worker):
    case = chain(node("avg_pool2d", kernel_size=3), samples=noise(1, 2, 6, 6), engine="qnnpack")
    result = in_worker(survey, case, CLEAN, {FLOORS: "default", CLIPS: "default"})
    assert result.first.name == "pass"
    assert result.alarms[CLEAN] == set()
    assert result.alarms[FLOORS] >= {ENVELOPE, "equal"}
    assert "within one step" in set(RULES) - result.alarms[FLOORS]
    assert CLIPS not in result.alarms  # it left the module as it was
