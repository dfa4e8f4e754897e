"""Imported by the process that workers are forked from, so that all share one start-up."""

import os
import signal
import sys

if sys.path[0] == "":  # the user's folder may hold an onnx.py
    del sys.path[0]

from quantfuzz.workers import sandbox, worker

sandbox.die_with_parent(signal.SIGKILL)
modules, _, deferred = os.environ.pop(worker.PRELOAD).partition(";")
worker.defer(deferred.split())
worker.import_packages(modules.split())
