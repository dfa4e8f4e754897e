"""A converter that misbehaves on tanh as its option says, and is right otherwise."""

import ctypes
import errno
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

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
    if "tanh" not in f"{job.model.forward.__code__.co_names} {job.model}".lower():  # or tanh_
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
        if how == "sys.exit":
            sys.exit(0)
        if how == "chatty":
            chatty()
        if how == "full":
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        if how == "busy":
            raise RuntimeError("CUDA error: all CUDA-capable devices are busy or unavailable")
        if how == "stall" and is_first(job):
            time.sleep(600)
        if how == "flaky" and is_first(job):
            raise RuntimeError("only once")
        if how == "detach":
            detach(job)
        if how == "share":
            share_memory()
        if how == "leak":
            LEAKED.append(np.ones(300 << 20, np.uint8))
            time.sleep(0.2)
    if how == "destructor":
        return Fragile(job)
    if how in ("stall", "flaky", "share", "leak", "detach"):
        return float_sums(job)
    return lambda *arrays: arrays[0]


class Fragile:
    """As a session whose destructor is broken."""

    def __init__(self, job):
        self.run = float_sums(job)

    def __call__(self, *arrays):
        return self.run(*arrays)

    def __del__(self):
        os.abort()


def chatty():
    print("::error::about to lower \u202e")
    print("the \x1b[31mlog\x1b[0m of the compiler", file=sys.stderr)
    print("torchvision is not installed. Skipping torchvision::nms", file=sys.stderr)
    try:
        {}["kernel"]
    except KeyError as error:
        raise RuntimeError("\x1b[96mlowering\x1b[0m failed") from error


def detach(job):
    """Start a server in a session of its own, whose parent ends at once."""
    command = ["sh", "-c", 'sleep 600 & echo $! >> "$0"', job.options["mark"]]
    subprocess.run(command, start_new_session=True, check=True)
    tempfile.mkdtemp()


def is_first(job):
    mark = Path(job.options["mark"])
    return not mark.exists() and not mark.touch()


def share_memory():
    """Its forks add up to far more resident memory than they own."""
    block = np.ones(1 << 26, np.uint8)
    forks = [os.fork() or (time.sleep(2.5), os._exit(0)) for _ in range(5)]
    for pid in forks:
        os.waitpid(pid, 0)
    del block


LEAKED = []
