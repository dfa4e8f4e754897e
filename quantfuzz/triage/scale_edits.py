"""The reducer's edits of scales, zero points and weights. They keep values in range."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from quantfuzz.findings.traits import SEVEN_BITS, TINY, has_tiny_scale, has_zero_group
from quantfuzz.generators import evaluate
from quantfuzz.generators.arrays import Array
from quantfuzz.generators.case import Case
from quantfuzz.generators.flows import FLOWS
from quantfuzz.generators.graph import (
    CODE_RANGES,
    FLOAT8,
    Input,
    Node,
    Quantization,
    WeightQuantization,
)
from quantfuzz.generators.ops import OPS
from quantfuzz.generators.pruning import tensor_values
from quantfuzz.generators.schemes import BASE
from quantfuzz.generators.values import Floats
from quantfuzz.generators.weights import along_axis, is_along_inputs, weight_codes, weight_values
from quantfuzz.triage.edits import Edit, map_samples, on_graph, on_inputs, on_node, with_node

Regrid = Callable[[Quantization], Quantization]


def of_scales(case: Case) -> Iterator[Edit]:
    weighted = [index for index, node in enumerate(case.graph.nodes) if node.weight_quantization]
    yield from (on_node(index, partial(_stored_plainly, "block_format")) for index in weighted)
    yield from _of_schemes(case, weighted)
    yield _without_floats
    yield from (partial(_reweighted, _not_tiny, index) for index in weighted)
    pruned = (index for index in weighted if has_zero_group(case.graph.nodes[index]))
    yield from (partial(_reweighted, _without_zero_groups, index) for index in pruned)
    if FLOWS[case.flow].calibrates:
        return
    yield _everywhere(lambda grid: grid.replace(quant_min=None, quant_max=None))
    yield in_uint8
    for index in weighted:
        yield on_node(index, partial(_stored_plainly, "int32_bias"))
        yield on_node(index, partial(_stored_plainly, "int32_zero_points"))
        yield on_node(index, partial(_stored_plainly, "storage"))
        yield on_node(index, _along_outputs)
        for change in (_per_tensor, _symmetric, _in_seven_bits):
            yield partial(_reweighted, change, index)
    yield _without_tiny_scales
    yield _with_shared_grids
    yield _without_input_zero_points
    yield _without_output_zero_points


def in_uint8(case: Case) -> Case:
    return _everywhere(_unsigned)(case)


def _of_schemes(case: Case, weighted: list[int]) -> Iterator[Edit]:
    """Toward 8 bits and float32."""
    yield on_graph(precision="float32")
    yield _everywhere(lambda grid: grid.replace(clamps=True))
    yield _everywhere(_in_eight_bits)
    for index in weighted:
        yield on_node(index, lambda node: node.replace(dynamic=None))
        yield on_node(index, _with_asymmetric_dynamic)
        yield partial(_reweighted, _as_int8, index)
        yield partial(_reweighted, _without_groups, index)
        if FLOWS[case.flow].quantizes_layers:
            yield partial(_reweighted, _symmetric, index)


def _in_eight_bits(grid: Quantization) -> Quantization:
    if grid.dtype in ("uint8", "int8"):
        return grid
    low, high = CODE_RANGES[grid.dtype]
    scale = float(f"{grid.scale * (high - low) / 255:.6g}")
    return Quantization(scale=scale, zero_point=round((grid.zero_point - low) / (high - low) * 255))


def _with_asymmetric_dynamic(node: Node) -> Node:
    return node.replace(dynamic=node.dynamic and node.dynamic.replace(symmetric=False))


def of_digits(case: Case) -> Iterator[Edit]:
    """These remove no trait, but make a reproducer easier to read."""
    if not FLOWS[case.flow].calibrates:
        yield _everywhere(lambda grid: grid.replace(scale=_round(grid.scale)))
        for index, node in enumerate(case.graph.nodes):
            if node.weight_quantization:
                yield partial(_reweighted, _with_round_scales, index)
    yield on_inputs(_on_its_grid)
    yield on_inputs(lambda item: map_samples(item, _three_digits))
    for index in range(len(case.graph.nodes)):
        yield on_node(index, _with_short_parameters)


def _round(scale: float) -> float:
    return float(f"{scale:.1g}")


def _three_digits(values: Floats) -> Floats:
    return np.char.mod("%.3g", values).astype(np.float64)


def _on_its_grid(item: Input) -> Input:
    if item.quantization is None or item.quantization.dtype in FLOAT8:
        return item
    scale = item.quantization.scale
    return item.replace(samples=Array(np.rint(item.samples.values / np.float64(scale)) * scale + 0))


def _with_short_parameters(node: Node) -> Node:
    exact = {"weight"} if node.weight_quantization else set()
    parameters = {
        key: array if key in exact else Array(_three_digits(array.values.astype(np.float64)))
        for key, array in node.parameters.items()
    }
    return node.replace(parameters=parameters)


def _on_input_grids(change: Regrid) -> Edit:
    return on_inputs(lambda x: x.replace(quantization=x.quantization and change(x.quantization)))


def _everywhere(change: Regrid) -> Edit:
    def edit(case: Case) -> Case:
        nodes = (
            n.replace(quantization=tuple(map(change, n.quantization))) for n in case.graph.nodes
        )
        return _on_input_grids(change)(on_graph(nodes=tuple(nodes))(case))

    return edit


def _unsigned(grid: Quantization) -> Quantization:
    if grid.dtype != "int8":
        return grid
    low, high = (None if end is None else end + 128 for end in (grid.quant_min, grid.quant_max))
    return Quantization(
        scale=grid.scale, zero_point=grid.zero_point + 128, quant_min=low, quant_max=high
    )


def _fitted(values: Floats) -> Quantization:
    """For the earlier samples, which are the ordinary ones."""
    ordinary = np.nan_to_num(values[: max(len(values) // 2, 1)], posinf=0, neginf=0)
    scale = min(max(float(abs(ordinary).max()) or 1.0, 1e-7), 1e9) / 100
    return Quantization(scale=_round(scale), zero_point=128)


def _as_wide_as(fitted: Quantization, grid: Quantization) -> Quantization:
    low, high = CODE_RANGES[grid.dtype]
    return grid.replace(
        scale=fitted.scale if high <= 255 else _round(fitted.scale * 255 / (high - low))
    )


def _refitted(case: Case, index: int) -> Case:
    """Give a node's results a grid that suits their values."""
    node, values = case.graph.nodes[index], tensor_values(case)
    results = evaluate.run_node(node, [values[name] for name in node.inputs])
    grids = tuple(map(_fitted, results))
    if node.quantization:
        grids = tuple(map(_as_wide_as, grids, node.quantization))
    return with_node(case, index, node.replace(quantization=grids))


def _without_floats(case: Case) -> Case:
    graph = case.graph
    is_weight_only = not graph.grids and (case.schemes or FLOWS[case.flow].quantizes_layers)
    if "quantize" in graph.ops or is_weight_only or case.schemes & {"int16", *FLOAT8}:
        return case
    case = on_inputs(
        lambda x: x.replace(quantization=x.quantization or _fitted(x.samples.values.astype(float)))
    )(case)
    for index, node in enumerate(case.graph.nodes):
        case = case if node.quantization else _refitted(case, index)
    return case


def _without_tiny_scales(case: Case) -> Case:
    def refit(item: Input) -> Input:
        grid, fit = item.quantization, _fitted(item.samples.values.astype(float)).scale
        tiny = grid and grid.code_range[1] <= 255 and grid.scale < TINY * fit
        return item.replace(quantization=grid.replace(scale=fit)) if grid and tiny else item

    case = on_inputs(refit)(case)
    for index, node in enumerate(case.graph.nodes):
        fitted = _refitted(case, index)
        pairs = zip(node.quantization, fitted.graph.nodes[index].quantization, strict=False)
        if any(not 1 / 100 < old.scale / new.scale < 100 for old, new in pairs):
            case = fitted
    return case


def _with_shared_grids(case: Case) -> Case:
    for index, node in enumerate(case.graph.nodes):
        if (shared := case.graph.quantization(node.inputs[0])) is None:
            continue
        case = on_inputs(partial(_moved_to, shared, node.inputs))(case)
        if OPS[node.op].keeps_range:
            grids = (shared,) * len(node.quantization)
            case = with_node(case, index, node.replace(quantization=grids))
    return case


def _moved_to(grid: Quantization, names: tuple[str, ...], item: Input) -> Input:
    if item.name not in names or item.quantization is None or item.quantization == grid:
        return item
    ratio = grid.scale / item.quantization.scale
    return map_samples(item.replace(quantization=grid), lambda values: values * ratio)


def _without_input_zero_points(case: Case) -> Case:
    def change(item: Input) -> Input:
        if not (grid := item.quantization) or not grid.zero_point:
            return item
        item = item.replace(quantization=_from_zero(grid))
        return map_samples(item, np.abs) if grid.dtype == "uint8" else item

    changed = on_inputs(change)(case)
    for index, node in enumerate(case.graph.nodes):  # results that shared a grid still do
        if set(node.quantization) == {case.graph.quantization(node.inputs[0])}:
            changed = on_node(index, _results_from_zero)(changed)
    return changed


def _without_output_zero_points(case: Case) -> Case:
    for index, node in enumerate(case.graph.nodes):
        if set(node.quantization) != {case.graph.quantization(node.inputs[0])}:
            case = on_node(index, _results_from_zero)(case)
    return case


def _results_from_zero(node: Node) -> Node:
    return node.replace(quantization=tuple(map(_from_zero, node.quantization)))


def _from_zero(grid: Quantization) -> Quantization:
    return grid.replace(zero_point=0, quant_min=grid.quant_min if grid.code_range[0] <= 0 else None)


def _stored_plainly(field: str, node: Node) -> Node:
    grid = node.weight_quantization
    assert grid is not None
    default = type(grid).model_fields[field].default
    return node.replace(weight_quantization=grid.replace(**{field: default}))


def _along_outputs(node: Node) -> Node:
    if not ((grid := node.weight_quantization) and is_along_inputs(node)):
        return node
    codes, axis = weight_codes(node), 1 - (grid.axis or 0)
    grid = along_axis(grid, axis, codes.shape[axis])
    parameters = {**node.parameters, "weight": Array(weight_values(codes, grid))}
    return node.replace(parameters=parameters, weight_quantization=grid)


Weights = tuple[Floats, WeightQuantization]  # codes, and their grid


def _per_tensor(codes: Floats, grid: WeightQuantization) -> Weights:
    if grid.group_size:
        return codes, grid
    return codes, grid.replace(scales=grid.scales[:1], zero_points=grid.zero_points[:1], axis=None)


def _without_groups(codes: Floats, grid: WeightQuantization) -> Weights:
    groups = codes.shape[1] // grid.group_size if grid.group_size else 1
    firsts = {"scales": grid.scales[::groups], "zero_points": grid.zero_points[::groups]}
    return codes, grid.replace(**firsts, group_size=None)


def _as_int8(codes: Floats, grid: WeightQuantization) -> Weights:
    gain = CODE_RANGES[grid.dtype][1] / 63 if grid.dtype in FLOAT8 else 1
    scales = tuple(scale * gain for scale in grid.scales)
    return np.rint(codes / gain), grid.replace(dtype="int8", scales=scales)


def _symmetric(codes: Floats, grid: WeightQuantization) -> Weights:
    return codes, grid.replace(zero_points=(0,) * len(grid.scales))


def _in_seven_bits(codes: Floats, grid: WeightQuantization) -> Weights:
    if grid.dtype != "int8" or abs(codes).max() <= SEVEN_BITS:
        return codes, grid
    halved = {
        "scales": tuple(2 * s for s in grid.scales),
        "zero_points": tuple(z // 2 for z in grid.zero_points),
    }
    return codes // 2, grid.replace(**halved)


def _without_zero_groups(codes: Floats, grid: WeightQuantization) -> Weights:
    """Move each weight of zero by one step, within its range."""
    is_zero = weight_values(codes, grid) == 0
    return np.where(is_zero, codes + np.where(codes > 0, -1, 1), codes), grid


def _not_tiny(codes: Floats, grid: WeightQuantization) -> Weights:
    gain = 1e6 if has_tiny_scale(grid) else 1
    return codes, grid.replace(scales=tuple(scale * gain for scale in grid.scales))


def _with_round_scales(codes: Floats, grid: WeightQuantization) -> Weights:
    return codes, grid.replace(scales=tuple(map(_round, grid.scales)))


def _over_all_codes(codes: Floats, grid: WeightQuantization) -> Weights:
    real = weight_values(codes, grid)
    scale = float(f"{max(float(abs(real).max()), 1e-9) / 127:.6g}")
    return np.rint(real / scale), WeightQuantization(scales=(scale,), zero_points=(0,))


def _reduced_range(grid: Quantization) -> Quantization:
    low, high = (end // 2 for end in CODE_RANGES[grid.dtype])
    halved = {"scale": 2 * grid.scale, "zero_point": grid.zero_point // 2}
    return grid.replace(**halved, quant_min=low or None, quant_max=high)


def _signed(grid: Quantization) -> Quantization:
    return Quantization(scale=grid.scale, zero_point=grid.zero_point - 128, dtype="int8")


def _centred(grid: Quantization) -> Quantization:
    low, high = grid.code_range
    reach, middle = max(high - grid.zero_point, grid.zero_point - low), (low + high + 1) // 2
    return grid.replace(scale=grid.scale * reach / (high - middle), zero_point=middle)


def in_float(case: Case) -> Case:
    """With nothing quantized, where the flow leaves that to the case."""
    graph = case.graph
    if FLOWS[case.flow].calibrates or {"quantize", "requantize"} & {*graph.ops}:
        return case
    nodes = tuple(node.replace(quantization=()) for node in graph.nodes)
    return on_inputs(lambda item: item.replace(quantization=None))(on_graph(nodes=nodes)(case))


def as_observed(case: Case, observed: Case) -> Case:
    """With explicit grids like those of the observers. Weights are symmetric, and use all codes."""
    flow, observers = FLOWS[observed.flow], observed.observers
    if observed.schemes - {BASE}:  # its own grids are already of the observers' kind
        return case
    if observed.engine in flow.signed_on:
        case = _everywhere(_signed)(_everywhere(_unsigned)(case))
    if observers.symmetric or flow.always_symmetric:
        case = _everywhere(_centred)(case)
    if observers.reduce_range and not FLOWS[case.flow].native_kernels:
        case = _everywhere(_reduced_range)(case)
    for index, node in enumerate(case.graph.nodes):
        case = _reweighted(_over_all_codes, index, case) if node.weight_quantization else case
    return case


def _reweighted(
    change: Callable[[Floats, WeightQuantization], Weights], index: int, case: Case
) -> Case:
    node = case.graph.nodes[index]
    assert node.weight_quantization is not None
    codes, grid = change(before := weight_codes(node), node.weight_quantization)
    if grid == node.weight_quantization and np.array_equal(codes, before):
        return case
    weight = weight_values(codes, grid)
    changed = node.replace(
        parameters={**node.parameters, "weight": Array(weight)}, weight_quantization=grid
    )
    case = with_node(case, index, changed)
    return _refitted(case, index) if change is _not_tiny and node.quantization else case
