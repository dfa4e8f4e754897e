"""Measures coverage in every Python process that has this folder on its path.

A sandbox ends by SIGKILL, so each process saves what it has after every second of CPU time.
"""

import os
import signal

import coverage


def start():
    if running := coverage.Coverage.current():  # It is the parent's.
        running.stop()
    own = coverage.Coverage(
        os.environ["COVERED_DATA"],
        data_suffix=True,
        branch=True,
        include=os.environ["COVERED_FILES"].split(),
        config_file=False,
    )
    own.set_option("run:disable_warnings", ["no-data-collected", "already-imported"])
    own.start()
    signal.signal(signal.SIGVTALRM, lambda *_: own.save())
    signal.setitimer(signal.ITIMER_VIRTUAL, 1, 1)


start()
os.register_at_fork(after_in_child=start)
