"""What a strict `accepts` predicate costs. Exits 1 if that is over a fifth of the speed.

    python benchmarks/accepts.py

The converter is qrelax under the quick build. `by_hash` allows an arbitrary tenth of all nodes, so
its cases are like any others. `by_kind` asks for a dtype, a range and a layout, as a vendor would.
"""

import sys
import zlib
from argparse import ArgumentParser
from itertools import chain
from typing import Any

from speed import measured

import quantfuzz
from quantfuzz.backends import qrelax
from quantfuzz.core.job import Job
from quantfuzz.core.settings import Settings
from quantfuzz.generators.domain import make_domain
from quantfuzz.generators.node_view import NodeView, views_of
from quantfuzz.generators.strategies import draw

_LEAST_RATIO = 0.8


def by_hash(node: NodeView) -> bool:
    return zlib.crc32(repr(node).encode()) % 10 == 0


def by_kind(node: NodeView) -> bool:
    is_int8 = all(
        (x.dtype, x.quant_max) == ("int8", 127) for x in node.schemes if x.role != "weight"
    )
    return bool(node.schemes) and is_int8 and node.layout == "contiguous"


def _converter(accepts: Any) -> Any:
    def convert(job: Job) -> Any:
        return qrelax.convert(job)

    return quantfuzz.converter(convert, accepts=accepts, options={"llvm": ["0"]})


plain, with_by_hash, with_by_kind = map(_converter, (None, by_hash, by_kind))


def main() -> int:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--cases", type=int, default=160)
    args, rates = parser.parse_args(), []
    cases = chain.from_iterable(draw(make_domain(), seed) for seed in range(25))
    nodes = [view for case in cases for view in views_of(case, False)]
    print("| Predicate | Nodes allowed | Ops in a case | Cases a CPU-second | Ratio |")
    print("|---" * 5 + "|")
    for name, accepts in {"plain": bool, "with_by_hash": by_hash, "with_by_kind": by_kind}.items():
        summary, _ = measured(Settings(f"{__file__}:{name}"), args.seed, args.cases)
        rates.append(args.cases / summary["cpu_seconds"])
        ops = sum(sum(verdicts.values()) for verdicts in summary["ops"].values()) / args.cases
        share = sum(map(accepts, nodes)) / len(nodes)
        print(
            f"| {name} | {share:.0%} | {ops:.1f} | {rates[-1]:.2f} | {rates[-1] / rates[0]:.2f} |"
        )
    return int(min(rates) < _LEAST_RATIO * rates[0])


if __name__ == "__main__":
    sys.exit(main())
