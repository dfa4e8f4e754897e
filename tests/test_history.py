"""The benchmark of real bugs has whole data, and a fixed split."""

from collections import Counter

import pytest
from headline import history

from quantfuzz.backends import built_in


@pytest.mark.parametrize("name", history.BUGS)
def test_a_bug_has_a_script_a_converter_and_a_later_release(name):
    bug = history.BUGS[name]
    compile((history.FOLDER / f"{name}.py").read_text(), name, "exec")
    assert bug["converter"] in built_in()
    assert set(bug["fixed_in"]) - set(bug["shows_on"])


def test_the_halves_stay_as_they_were_published():
    assert Counter(map(history.half_of, history.BUGS)) == {"tuning": 24, "reporting": 23}
