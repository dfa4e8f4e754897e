"""Imported by the process that workers are forked from, so that all share one start-up."""

import os
import signal
import sys

if sys.path[0] == "":  # the user's folder may hold an onnx.py
    del sys.path[0]

from quantfuzz.workers import sandbox, worker

sandbox.die_with_parent(signal.SIGKILL)
worker.import_packages(os.environ.pop(worker.PRELOAD).split())
