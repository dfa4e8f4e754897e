"""quantfuzz run"""

import os
import sys
from argparse import ArgumentParser
from pathlib import Path

from quantfuzz.flags import values
from quantfuzz.flags.checking import add_shared
from quantfuzz.generators import DEFAULT_MAX_NODES

_MOST_DEFAULT_JOBS = 8  # each worker takes about 1 GiB
_DEFAULT = "(default: %(default)s)"


def add(parser: ArgumentParser) -> None:
    add_shared(parser, "qrelax")
    budget, add = parser.add_mutually_exclusive_group(), parser.add_argument
    budget.add_argument("--time", type=values.duration, help="such as 60s (default), 10m or 2h")
    budget.add_argument("--cases", type=values.count, metavar="N", help="check this many cases")
    add_jobs(parser)
    add_drawing(parser)
    add_findings(parser)
    add("--shard", type=values.shard, default=(1, 1), metavar="K/N", help="part K of N of the seed")
    add("--coverage", type=Path, metavar="FILE", help="what earlier runs checked; it is updated")
    add("--resume", action="store_true", help="carry on with the run in --out")
    add("--scheduler", metavar="ADDRESS", help="run on this Dask cluster")


def add_jobs(parser: ArgumentParser) -> None:
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count()
    jobs, text = min(cores or 1, _MOST_DEFAULT_JOBS), f"worker processes {_DEFAULT}"
    parser.add_argument("--jobs", type=values.count, default=jobs, metavar="N", help=text)


def add_drawing(parser: ArgumentParser) -> None:
    """The flags that choose cases."""
    add = parser.add_argument
    add("--seed", type=int, metavar="S", help="default: a fresh one")
    add("--ops", metavar="A,B", help="only these ops")
    add("--flows", metavar="A,B", help="only these flows")
    add("--roundtrips", metavar="A,B", help="one of these in each case; none is a name too")
    add("--engine", metavar="NAME", help="only this PyTorch engine")
    text = f"in a graph {_DEFAULT}"
    add("--max-nodes", type=values.count, default=DEFAULT_MAX_NODES, metavar="N", help=text)


def add_findings(parser: ArgumentParser) -> None:
    """The flags that say where findings go, and which are new."""
    add, own = parser.add_argument, "your known bugs; repeatable"
    add("--out", type=Path, default=Path("quantfuzz-out"), metavar="DIR", help=_DEFAULT)
    add("--corpus", type=Path, action="append", default=[], metavar="DIR", help=own)
    add("--no-bundled-corpus", action="store_true", help="treat PyTorch's and TVM's bugs as new")
    add("--fail-on-pytorch", action="store_true", help="exit 1 on a new bug in PyTorch too")
