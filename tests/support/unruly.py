"""A converter that misbehaves on tanh as its option says, and is right otherwise."""

import ctypes
import os
import subprocess
import sys
import time

import numpy as np
from controls import float_sums

import quantfuzz


def exhaust_memory():
    hoard = []
    while True:
        hoard.append(np.ones(1 << 24))


def hang(job):
    if note := job.options.get("note"):
        child = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)"])
        with open(note, "a") as file:  # noqa: PTH123
            print(os.getpid(), os.getppid(), child.pid, file=file)
    time.sleep(600)


def convert(job):
    how = job.options["how"]
    if how == "decline":
        raise quantfuzz.Unsupported("not today")
    if "tanh" not in job.model.forward.__code__.co_names and "Tanh" not in str(job.model):
        return float_sums(job)
    with job.stage("lower"):
        if how == "raise":
            raise NotImplementedError("[bold]markup[/bold] ``` \x1b[2J")
        if how == "segfault":
            ctypes.string_at(0)
        if how == "exit":
            os._exit(0)
        if how == "memory":
            exhaust_memory()
        if how == "hang":
            hang(job)
    return lambda *arrays: arrays[0]
