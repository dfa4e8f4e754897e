"""Draws a DAG, node by node. Each op draws from the shapes at hand, so every call is valid."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import zip_longest
from typing import Any

import numpy as np

from quantfuzz.generators.arrays import Array, Shape
from quantfuzz.generators.blending import draw_schemes, within_flow
from quantfuzz.generators.domain import Domain
from quantfuzz.generators.drawing import Draw, Tensor
from quantfuzz.generators.evaluate import run_node
from quantfuzz.generators.flows import Flow
from quantfuzz.generators.graph import FLOAT8, Graph, Input, Node, Observers, Quantization
from quantfuzz.generators.model_source import has_kernel
from quantfuzz.generators.node_view import Accepts, Operand, Viewer, keeps_layout
from quantfuzz.generators.ops import OPS
from quantfuzz.generators.ops.base import Op, Setting
from quantfuzz.generators.scales import GridPlan, draw_plan, draw_quantization, fake_quantize
from quantfuzz.generators.schemes import BASE
from quantfuzz.generators.values import (
    CALIBRATION_SAMPLES,
    DISTRIBUTIONS,
    SAMPLES,
    Floats,
    with_edge_cases,
    with_sparse_samples,
)

# A tensor past either limit feeds no further node, which keeps a case fast and finite.
MAX_OPERAND_ELEMENTS = 2500
MAX_OPERAND_MAGNITUDE = 1e6
_LONGEST_AXIS = {0: 1, 1: 24, 2: 12, 3: 9, 4: 7, 5: 4}  # by rank, for new inputs
_BATCH_RANGES = [(1, 2, 3), (2, 3, 4), (1, 5, 10)]
_MOST_IDS = 9
_LONGEST_DENSE = 16  # a longer row of floats is sparse on some samples
# What a scheme is chosen for, beside linear layers: hardware has tables for these.
_TYPICAL = {"int16": ["sigmoid", "tanh", "softmax"]}

# A node that the converter does not accept is drawn again: a few times as the op that was wanted,
# and then as any op. A graph for which none fits stays smaller.
TRIES_OF_THE_WANTED, _MOST_TRIES = 3, 200


class Refused(Exception):
    """The converter does not accept the node. For a graph's first, all of the case may be why."""


class GraphDrawer:
    def __init__(
        self, d: Draw, domain: Domain, flow: Flow, engine: str, accepts: Accepts | None
    ) -> None:
        self.d, d.operand = d, self._operand
        self.domain, self.flow, self.engine, self.accepts = domain, flow, engine, accepts
        d.integers = self._add_integers
        self.scheme, self.blend = draw_schemes(d, domain, flow, engine)
        d.blend, self.ops = self.blend, [x for x in domain.ops_of(flow) if self._suits(OPS[x])]
        is_dynamic = domain.dynamic_batch and any(OPS[x].takes_dynamic_batch for x in self.ops)
        self.batch = d.choice(_BATCH_RANGES) if is_dynamic and d.chance(0.1) else None
        self.ops = [x for x in self.ops if OPS[x].takes_dynamic_batch or not self.batch]
        d.first_free_axis = int(self.batch is not None)
        signed = 0.15 if flow.native_kernels else 0.45  # few native kernels take int8
        self.dtype = "int8" if not flow.calibrates and d.chance(signed) else "uint8"
        self.magnitude = 10.0 ** d.integer(-3, 2) if d.chance(0.15) else d.choice([1.0, 3.0, 8.0])
        self.wild = d.chance(1 / 3)
        self.plan = [op for op in domain.wanted_ops if op in self.ops] or self._swarm(self.ops)
        self.anchor = None
        if flow.anchors_for(self.scheme):
            anchors = domain.anchors_of(flow, engine, self.scheme)
            self.anchor = d.choice([op for op in self.plan if op in anchors] or anchors)
        typical = [op for op in _TYPICAL.get(self.scheme, ["linear"]) if op in self.ops]
        if (
            typical
            and domain.schemes
            and self.scheme != BASE
            and d.chance(0.7 if self.scheme in _TYPICAL else 0.3)
        ):
            self.plan.insert(d.integer(0, min(len(self.plan), 2)), d.choice(typical))
        self.observers = self._draw_observers()
        self.viewer = Viewer(
            flow,
            engine,
            self.observers,
            domain.own_quantizer,
            self.blend.precision,
            self.blend.schemes,
        )
        self.inputs: list[Callable[[], Input]] = []  # made at the end, as many are not kept
        self.nodes: list[Node] = []
        self.tensors: list[Tensor] = []
        self.spent: set[str] = set()  # tensors that feed no further node

    def _suits(self, op: Op) -> bool:
        needs_grids = op.name in ("quantize", "requantize") and not self.blend.activations
        return not needs_grids and (op.has_half_kernel or self.blend.precision == "float32")

    def _draw_observers(self) -> Observers:
        d, flow = self.d, self.flow
        if (
            not flow.calibrates
            or flow.quantizes_layers
            or (flow.exports and self.domain.own_quantizer)
        ):
            return Observers()
        if self.scheme == "float16":
            return Observers(float16_weights=True)
        # PyTorch refuses a per-channel observer on a transposed convolution.
        transposed = {op for op in self.ops if "conv_transpose" in op}
        per_channel = transposed.isdisjoint([*self.plan, self.anchor]) and d.chance(0.5)
        self.ops = [op for op in self.ops if not (per_channel and op in transposed)]
        symmetric = d.chance(0.2)
        return Observers(
            kind="histogram" if d.chance(0.1) else "moving_average" if d.chance(0.25) else "minmax",
            per_channel=per_channel,
            reduce_range=not symmetric and d.chance(0.35),  # observers of uint8 refuse to do both
            symmetric=symmetric,
            seven_bit_weights=d.chance(0.5),
        )

    def graph(self) -> Graph:
        """Raises Refused if the converter does not accept the first node."""
        d, plan, most = self.d, self.plan, self.domain.max_nodes
        if self.anchor:
            self._add_live_node(OPS[self.anchor], must_quantize=True)
            if self.anchor in plan:
                plan.remove(self.anchor)
        for at, name in enumerate(plan):
            if len(self.nodes) < most:
                self._add_with_extras(OPS[name], most - len(plan) + at + 1)
        used = {name for node in self.nodes for name in node.inputs}
        outputs, inputs = self._outputs(used), [make() for make in self.inputs]
        return Graph(
            inputs=tuple(item for item in inputs if item.name in used),
            nodes=tuple(self.nodes),
            outputs=outputs,
            container=d.choice(["tuple", "tuple", "list", "dict"]),
            list_input=d.chance(0.15),
            returns_codes=self.flow.style.explicit and d.chance(0.3),
            # quantize_jit refuses an `if` that swaps a quantized tensor with a float one.
            branch=len(outputs) > 1 and not self.flow.scripts and d.chance(0.1),
            batch=self.batch,
            precision=self.blend.precision,
        )

    def _swarm(self, ops: Sequence[str]) -> list[str]:
        """With a few ops at a time, each meets the others, and itself, more often."""
        d = self.d
        count = d.integer(1, self.domain.max_nodes)
        swarm = [d.choice(ops) for _ in range(d.integer(1, 6))]
        return [d.choice(swarm) for _ in range(count)]

    def _add_with_extras(self, wanted: Op, room: int) -> None:
        """Further nodes may follow it, while the graph has fewer than `room`."""
        d = self.d
        for attempt in range(_MOST_TRIES):
            op = wanted if attempt < TRIES_OF_THE_WANTED else OPS[d.choice(self.ops)]
            if self._kept(self._add_live_node, op):
                break
        else:
            return
        folds = op.absorbs_batch_norm and "batch_norm" in self.ops
        if len(self.nodes) < room and d.chance(0.15):
            self._kept(self._add_live_node, OPS["batch_norm"] if folds else op)
        if len(self.nodes) < room and not self.flow.calibrates and d.chance(op.float_share):
            self._kept(self._add_float_node, op)

    def _kept(self, add: Callable[[Op], None], op: Op) -> bool:
        before = list(self.inputs), list(self.nodes), list(self.tensors)
        try:
            add(op)
        except Refused:
            self.inputs, self.nodes, self.tensors = before
            if not self.nodes:
                raise
            self.d.go_on_from_a_seed()
            return False
        return True

    def _require_accepted(self, node: Node, operands: Sequence[Tensor]) -> None:
        if self.accepts and not all(map(self.accepts, self.viewer.views(node, _seen(operands)))):
            raise Refused

    def _add_float_node(self, op: Op) -> None:
        """The op on a float input, since only that can be huge or infinite. It is returned."""
        first = self._new_operand(op, stays_float=True, wild=True)
        node, operands = self._draw_call(op, first)
        self._require_accepted(node, operands)
        [result] = self._results(node, operands)
        self.nodes.append(node.replace(outputs=(self._add_tensor(result, None).name,)))
        self.spent |= {first.name, *self.nodes[-1].outputs}

    def _outputs(self, used: set[str]) -> tuple[str, ...]:
        """Returning every tensor is sharpest, but blocks fusion, so it varies."""
        share = self.d.choice([1.0, 1.0, 0.5, 0.0])
        results = {name for node in self.nodes for name in node.outputs}
        # A scale that is computed from a tensor is known only if that tensor is.
        run_time = self.flow.scales_at_run_time
        used = used - {
            node.inputs[0]
            for node in self.nodes
            if node.dynamic or (run_time and node.op in (self.flow.anchors or ()))
        }
        return tuple(
            tensor.name
            for tensor in self.tensors
            if (self.d.chance(share) if tensor.name in used else tensor.name in results)
            and not tensor.is_integer
        )

    def _add_live_node(self, op: Op, must_quantize: bool = False) -> None:
        """A node that kills the signal is drawn once more, and then stands whatever it does."""
        before = list(self.inputs), list(self.nodes), list(self.tensors)
        self._add_node(op, must_quantize)
        if not all(tensor.is_live for tensor in self.tensors[-len(self.nodes[-1].outputs) :]):
            self.inputs, self.nodes, self.tensors = before
            self._add_node(op, must_quantize)

    def _add_node(self, op: Op, must_quantize: bool) -> None:
        node, operands = self._draw_call(op, self._first_operand(op))
        # The simplest call will do, and so will most others.
        while must_quantize and not self._is_plain(node, operands):
            self.inputs, self.tensors = [], []  # it is the first node
            node, operands = self._draw_call(op, self._first_operand(op))
        island = self.nodes and op.name not in ("quantize", "requantize") and self.d.chance(0.08)
        island = island and op.has_float_form and not self._fuses_with_anchor(node)
        island = island or not self.blend.activations
        # Ops that only move or average values mostly keep their input's parameters.
        kept = operands[0].quantization if op.keeps_range and not self.d.chance(0.3) else None
        plan = self._plan_grid()
        if self.accepts:  # computing the results costs more than all the rest
            foreseen = () if island else (kept or plan.foreseen(),)
            self._require_accepted(node.replace(quantization=foreseen), operands)
        results = self._results(node, operands)
        grids = [kept or draw_quantization(self.d, x, plan) for x in results if not island]
        node = node.replace(quantization=tuple(grids))
        self._require_accepted(node, operands)
        names = [
            self._add_tensor(x, grid, keeps_layout(_seen(operands), x.shape[1:])).name
            for x, grid in zip_longest(results, grids)
        ]
        self.nodes.append(node.replace(outputs=tuple(names)))

    def _fuses_with_anchor(self, node: Node) -> bool:
        """FX leaves both in float if that ReLU is, and the model may then quantize nothing."""
        fused = [self.nodes[0], *(x for x in self.nodes if x.op == "batch_norm")]
        reads_one = any(x.outputs == node.inputs for x in fused)
        return self.anchor is not None and node.op == "relu" and reads_one

    @staticmethod
    def _results(node: Node, operands: Sequence[Tensor]) -> list[Floats]:
        results = run_node(node, [operand.values for operand in operands])
        return [np.nan_to_num(result, posinf=1e30, neginf=-1e30) for result in results]

    def _is_plain(self, node: Node, operands: Sequence[Tensor]) -> bool:
        """Whether any flow that knows the op is sure to quantize this call of it."""
        if not self.flow.calibrates or self.flow.quantizes_layers:
            return True
        setting = Setting([operand.shape for operand in operands], "uint8", self.engine)
        known = node.spelling in ("function", "positional", "module", "operator")
        return known and has_kernel(self.flow, node, setting)

    def _draw_call(self, op: Op, first: Tensor) -> tuple[Node, list[Tensor]]:
        d = self.d
        call = op.draw(d, first)
        operands = [first, *call.others]
        node = Node(
            op=op.name,
            inputs=tuple(operand.name for operand in operands),
            outputs=("t0",),
            args={key: v for key, v in call.args.items() if v != op.arguments[key][1]},
            parameters=call.parameters,
            weight_quantization=call.weight_quantization,
            relu=op.fuses_relu and "relu" in self.domain.ops and d.chance(0.25),
            nested=d.chance(0.1),
        )
        node = within_flow(d, node, self.flow)
        spellings = op.spellings_for(node, [operand.shape for operand in operands])
        if op.quantizes_weight and self.flow.weight_spellings:
            # No flow can quantize a named padding, and PT2E raises if it finds one in a module.
            named = isinstance(node.args.get("padding"), str)
            spellings = ["function"] if named else list(self.flow.weight_spellings)
        return node.replace(spelling=call.spelling or d.choice(spellings)), operands

    def _first_operand(self, op: Op) -> Tensor:
        d, free = self.d, self.d.first_free_axis
        if op.takes_ids:
            return self._new_ids(op)
        fitting = [tensor for tensor in self._usable() if op.accepts(tensor.shape, free)]
        if op.name in ("quantize", "requantize"):
            wants_float = op.name == "quantize"
            fitting = [t for t in fitting if (t.quantization is None) == wants_float]
        if fitting:
            return d.choice(fitting) if d.chance(0.3) else fitting[0]
        return self._new_operand(op, stays_float=op.name == "quantize")

    def _new_operand(self, op: Op, stays_float: bool, wild: bool = False) -> Tensor:
        d, free = self.d, self.d.first_free_axis
        ranks = [rank for rank in op.ranks if op.accepts(self._probe(rank), free)]
        shape = op.fit(d, self._draw_shape(d.choice([*ranks, *[r for r in ranks if r > 1]])))
        if self.batch:
            shape = (self.batch[2], *shape[1:])
        return self._add_input(shape, stays_float, wild=wild)

    def _new_ids(self, op: Op) -> Tensor:
        d, rows = self.d, self.d.integer(2, _MOST_IDS)
        shape = [d.integer(1, 3) for _ in range(d.choice(op.ranks))]
        shape[0] = self.batch[2] if self.batch else shape[0]
        ids = d.rng().integers(0, rows, (SAMPLES, *shape))
        ids.flat[0] = rows - 1  # which is how the op learns the size of its table
        return self._add_integers(ids)

    def _add_integers(self, values: Any) -> Tensor:
        seen = values[:CALIBRATION_SAMPLES].astype(np.float64)
        tensor, calibration = (
            self._add_tensor(seen, None),
            Array(seen) if self.flow.calibrates else None,
        )
        item = Input(name=tensor.name, samples=Array(values), calibration=calibration, integer=True)
        self.inputs.append(lambda: item)
        self.tensors[-1] = replace(tensor, is_integer=True)
        return self.tensors[-1]

    @staticmethod
    def _probe(rank: int) -> Shape:
        """A shape that an op accepts if it accepts the rank."""
        return (4,) * rank

    def _usable(self) -> list[Tensor]:
        return [
            tensor
            for tensor in reversed(self.tensors)
            if tensor.is_live
            and not (tensor.is_integer or tensor.name in self.spent)
            and math.prod(tensor.shape) <= MAX_OPERAND_ELEMENTS
            and tensor.magnitude <= MAX_OPERAND_MAGNITUDE
        ]

    def _operand(
        self, fits: Callable[[Shape], bool], otherwise: Callable[[], Shape], divisor: bool = False
    ) -> Tensor:
        fitting = [t for t in self._usable() if fits(t.shape) and (t.is_divisor or not divisor)]
        if fitting and self.d.chance(0.75 if len(fitting) > 1 else 0.2):
            return self.d.choice(fitting)
        return self._add_input(otherwise(), divisor=divisor)

    def _draw_shape(self, rank: int) -> Shape:
        d = self.d
        shape = [d.integer(1, _LONGEST_AXIS[rank]) for _ in range(rank)]
        if rank > 2:
            shape[0] = d.integer(1, 3)
            if d.chance(0.3):  # channels that split into groups of several
                shape[1] = d.choice([4, 6])
        # Vectorized kernels take another path from 8, 16, 32 or 64 channels or columns.
        if rank and math.prod(shape) < 200 and d.chance(0.15):
            shape[d.choice([min(1, rank - 1), -1])] = d.choice([8, 16, 17, 32, 33, 64, 67])
        return tuple(shape)

    def _add_input(
        self, shape: Shape, stays_float: bool = False, divisor: bool = False, wild: bool = False
    ) -> Tensor:
        d, rng = self.d, self.d.rng()
        values = DISTRIBUTIONS[d.choice(list(DISTRIBUTIONS))](rng, (SAMPLES, *shape))
        if divisor:
            values = np.sign(values) * 0.3 + values
        values = (values * self.magnitude * d.real(0.5, 2)).astype(np.float32).astype(np.float64)
        seen = values[:CALIBRATION_SAMPLES]
        grid = draw_quantization(d, values, self._plan_grid())
        stays_float |= not self.blend.activations
        takes_codes = not (self.flow.calibrates or stays_float or grid.dtype in FLOAT8)
        as_codes = takes_codes and d.chance(0.25)
        channels_last = len(shape) in (4, 5) and d.chance(0.3)
        tensor = self._add_tensor(seen, None if stays_float else grid, channels_last)

        def make() -> Input:
            samples = with_edge_cases(rng, values, grid, wild or self.wild)
            if not (self.blend.activations or divisor) and shape and shape[-1] > _LONGEST_DENSE:
                samples = with_sparse_samples(rng, samples)
            if self.flow.scales_at_run_time or self.blend.dynamic:
                samples = np.nan_to_num(samples, posinf=1e4, neginf=-1e4)
            return Input(
                name=tensor.name,
                samples=Array(samples),
                calibration=Array(seen) if self.flow.calibrates else None,
                quantization=tensor.quantization,
                as_codes=as_codes,
                channels_last=channels_last,
            )

        self.inputs.append(make)
        return tensor

    def _plan_grid(self) -> GridPlan:
        dtype = self.dtype
        if self.blend.activations not in (BASE, None):
            dtype = str(self.blend.activations)
        elif not self.flow.calibrates and self.d.chance(0.04):
            dtype = "int8" if dtype == "uint8" else "uint8"
        return draw_plan(self.d, dtype, narrow_ranges=not self.flow.native_kernels)

    def _add_tensor(
        self, values: Floats, grid: Quantization | None, channels_last: bool = False
    ) -> Tensor:
        rounded = values if self.flow.calibrates else fake_quantize(values, grid)
        self.tensors.append(Tensor(f"t{len(self.tensors)}", rounded, grid, channels_last))
        return self.tensors[-1]


def _seen(tensors: Sequence[Tensor]) -> list[Operand]:
    return [Operand(x.shape, x.quantization, x.channels_last) for x in tensors]
