"""The reader of ONNX files gives ONNX's own results, or onnxruntime's for its fused operators."""

import warnings
from pathlib import Path

import numpy as np
import pytest

onnx = pytest.importorskip("onnx")
pytest.importorskip("onnxruntime")

import ml_dtypes  # noqa: E402
from onnx_files import fused, int4_product, model_of, node, normal  # noqa: E402

from quantfuzz.onnx_file.files import plain_session  # noqa: E402
from quantfuzz.onnx_file.model import OnnxModel  # noqa: E402
from quantfuzz.onnx_file.table import OPERATORS, from_array, to_array  # noqa: E402

TIED = ("test_dynamicquantizelinear", "test_dynamicquantizelinear_expanded")  # At 25.5 steps.


class NoRule(Exception):
    pass


class OnlyByRules(OnnxModel):
    def _evaluate(self, node, names, tensors):
        raise NoRule


def read(model, arrays):
    values = OnlyByRules(Path(), model).values([from_array(np.array(x)) for x in arrays])
    return [to_array(values[item.name]) for item in model.graph.output]


def as_array(value):
    return onnx.numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else value


def is_plain(array):
    names = ("float8_e4m3fn", "float8_e5m2", "bfloat16", "int4", "uint4")
    is_array = isinstance(array, np.ndarray | np.generic)
    return is_array and (array.dtype.name in names or array.dtype.char in "?bBhHiIlLefd")


def test_onnxs_own_node_tests():
    from onnx.backend.test.case.node import collect_testcases

    with warnings.catch_warnings(action="ignore"):
        cases = collect_testcases()
    wrong, right = [], set()
    for case in cases:
        ops = {x.op_type for x in case.model.graph.node}
        inputs, expected = ([*map(as_array, xs)] for xs in case.data_sets[0])
        if not ops <= {*OPERATORS, "If"} or not all(map(is_plain, (*inputs, *expected))):
            continue
        try:
            results = read(case.model, inputs)
        except NoRule:
            continue
        for got, wanted in zip(results, expected, strict=True):
            # A tie may round either way, and ONNX's values for half precision come from float32.
            is_half = wanted.itemsize == 2 and "float" in wanted.dtype.name
            rtol, atol = (2**-6, 1e-4) if is_half else (case.rtol, 1e-6)
            atol += case.name in TIED and wanted.ndim > 0
            is_alike = (got.shape, got.dtype) == (wanted.shape, wanted.dtype) and np.allclose(
                got.astype(float), wanted.astype(float), rtol, atol, equal_nan=True
            )
            wrong += [case.name] * (not is_alike)
        right |= ops
    assert wrong == []
    untested = {name for name in OPERATORS if "." not in name} - right
    assert untested == {"SimplifiedLayerNormalization"}  # It is onnxruntime's.


X, WIDE = normal(2, 5, 32), normal(2, 5, 96)
VECTOR, OTHER = normal(32), normal(32, seed=1)
LENGTHS = np.int32([5, 3])
MASK = (np.arange(5) < LENGTHS[:, None]).astype("int32")
COS, SIN = normal(16, 4), normal(16, 4, seed=1)
IDS = np.int32([[3, 1, 4, 1, 5], [9, 2, 6, 5, 3]])
CODES = np.random.default_rng(0).integers(0, 128, (2, 5, 32), dtype=np.uint8)
WEIGHT = np.random.default_rng(1).integers(-60, 60, (32, 96), dtype=np.int8)
IMAGE = np.random.default_rng(2).integers(0, 128, (1, 6, 6, 4), dtype=np.uint8)
GRID = [np.float32(0.05), np.uint8(64)]
NORM = {"outputs": ["y", "", "", "sum"], "epsilon": 1e-5}
GROUPED = {"num_heads": 2, "kv_num_heads": 1, "outputs": ["y", "k", "v"]}
CACHES = [normal(2, 1, 8, 16), normal(2, 1, 8, 16, seed=1)]
ANGLES = [normal(16, 8), normal(16, 8, seed=1)]
KV = [normal(2, 5, 16), normal(2, 5, 16, seed=1)]
PACKED = np.random.default_rng(3).integers(0, 256, (10, 32), dtype=np.uint8)

# The operator, its inputs and its attributes.
FUSED = [
    ("Gelu", [X], {}),
    ("BiasGelu", [X, VECTOR], {}),
    ("FastGelu", [X, VECTOR], {}),
    ("QuickGelu", [X], {"alpha": 1.0}),
    ("SkipLayerNormalization", [X, X[::-1], VECTOR, OTHER, VECTOR], NORM),
    ("SkipSimplifiedLayerNormalization", [X, X[::-1], VECTOR], NORM),
    (
        "EmbedLayerNormalization",
        [IDS, IDS % 2, normal(10, 32), normal(8, 32), normal(2, 32), VECTOR, OTHER, MASK],
        {"outputs": ["y", "lengths"]},
    ),
    ("Attention", [X, normal(32, 96) / 6, normal(96), MASK], {"num_heads": 4}),
    ("Attention", [X, normal(32, 96) / 6, normal(96), LENGTHS], {"num_heads": 2, "scale": 0.3}),
    (
        "Attention",
        [X, normal(32, 96) / 6, normal(96), None, normal(2, 2, 4, 3, 8)],
        {"num_heads": 4, "unidirectional": 1, "outputs": ["y", "present"]},
    ),
    (
        "QAttention",
        [CODES, WEIGHT, normal(96), GRID[0], np.float32(0.002), MASK, GRID[1], np.int8(0)],
        {"num_heads": 4},
    ),
    (
        "MultiHeadAttention",
        [*np.split(WIDE, 3, -1), normal(96), MASK, normal(1, 4, 5, 5)],
        {"num_heads": 4},
    ),
    (
        "MultiHeadAttention",
        [*np.split(WIDE, 3, -1), None, None, None, normal(2, 4, 3, 8), normal(2, 4, 3, 8, seed=1)],
        {"num_heads": 4, "unidirectional": 1, "outputs": ["y", "k", "v"]},
    ),
    (
        "GroupQueryAttention",
        [X, *KV, *CACHES, np.int32([4, 4]), np.int32(5), *ANGLES],
        {**GROUPED, "do_rotary": 1},
    ),
    (
        "GroupQueryAttention",
        [WIDE[:, :1, :64], None, None, *CACHES, np.int32([6, 2]), np.int32(7), *ANGLES],
        {**GROUPED, "do_rotary": 1, "rotary_interleaved": 1, "softcap": 2.0},
    ),
    (
        "GroupQueryAttention",
        [X[:1], *(x[:1] for x in (*KV, *CACHES)), np.int32([12]), np.int32(13)],
        GROUPED,
    ),
    ("RotaryEmbedding", [X, np.int64([3]), COS, SIN], {}),
    ("RotaryEmbedding", [normal(2, 4, 5, 8), IDS.astype("int64"), COS, SIN], {"interleaved": 1}),
    ("GatherBlockQuantized", [PACKED, IDS, normal(10, 2)], {"block_size": 32}),
    ("GatherBlockQuantized", [PACKED, IDS, normal(10, 2), PACKED[:, :1]], {"block_size": 32}),
    ("GatherBlockQuantized", [PACKED, IDS, normal(10, 2)], {"block_size": 16, "bits": 8}),
    (
        "GatherBlockQuantized",
        [(WEIGHT[:10, :32] // 9).astype(ml_dtypes.int4), IDS, normal(10, 2)],
        {"block_size": 16},
    ),
    ("DynamicQuantizeMatMul", [X, WEIGHT, normal(96) / 99, np.zeros(96, "int8"), normal(96)], {}),
    ("MatMulIntegerToFloat", [CODES, WEIGHT, GRID[0], normal(96) / 99, GRID[1]], {}),
    ("FusedMatMul", [X, X], {"transB": 1, "alpha": 0.3}),
    ("FusedMatMul", [X, normal(2, 5, 3)], {"transBatchA": 1, "transBatchB": 1, "transA": 1}),
    ("FusedGemm", [X[0], normal(32, 3), normal(3)], {"activation": "Relu"}),
    (
        "FusedConv",
        [normal(1, 2, 5, 5), normal(3, 2, 3, 3), normal(3), normal(1, 3, 3, 3)],
        {"activation": "Clip", "activation_params": [0.0, 2.0]},
    ),
    ("NhwcMaxPool", [IMAGE], {"kernel_shape": [3, 2], "pads": [1, 0, 0, 1]}),
    ("QLinearGlobalAveragePool", [IMAGE, *GRID, np.float32(0.0211), GRID[1]], {"channels_last": 1}),
    ("QLinearSoftmax", [CODES, *GRID, np.float32(1 / 256), np.uint8(0)], {"opset": 13, "axis": 1}),
    (
        "QLinearConv",
        [IMAGE, *GRID, WEIGHT[:3, :36].reshape(3, 4, 3, 3), np.float32(0.00211), np.int8(0), *GRID],
        {"channels_last": 1},
    ),
]


@pytest.mark.parametrize(("op", "operands", "attributes"), FUSED, ids=[x[0] for x in FUSED])
def test_a_fused_operator_gives_what_onnxruntime_does(op, operands, attributes):
    names = ["" if x is None else f"x{at}" for at, x in enumerate(operands)]
    fusion = fused(op, names, **attributes)
    constants = {name: x for name, x in zip(names, operands, strict=True) if name}
    model = model_of([fusion], {}, constants, ())
    model.graph.output.extend(onnx.ValueInfoProto(name=x) for x in fusion.output if x)
    for got, wanted in zip(read(model, []), plain_session(model).run(None, {}), strict=True):
        assert (got.shape, got.dtype) == (wanted.shape, wanted.dtype)
        np.testing.assert_allclose(got, wanted, rtol=1e-4, atol=1e-4 + (got.itemsize == 1))


def resize(scales, mode):
    nearest = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
    resizing = node(
        "Resize", ["x", "", "k"], ["y"], mode=mode, **nearest if mode == "nearest" else {}
    )
    return model_of([resizing], {}, {"x": normal(1, 2, 7, 10), "k": np.float32([1, 1, *scales])})


@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
@pytest.mark.parametrize("scales", [(2, 3), (1.37, 0.61), (0.5, 2.19)])
def test_a_resize_gives_what_onnxruntime_does(scales, mode):
    [got], [wanted] = read(model := resize(scales, mode), []), plain_session(model).run(None, {})
    np.testing.assert_allclose(got, wanted, atol=1e-5)


def test_an_edge_may_be_padded_past_its_axis_and_an_axis_resized_to_one():
    constants = {"x": normal(1, 2, 2, 5), "pads": np.int64([0, 0, 3, 0, 0, 0, 4, 6])}
    steps = [
        node("Pad", ["x", "pads"], ["z"], mode="edge"),
        node("Resize", ["z", "", "", "sizes"], ["y"], mode="linear"),
    ]
    model = model_of(steps, {}, constants | {"sizes": np.int64([1, 2, 1, 8])})
    np.testing.assert_allclose(read(model, [])[0], plain_session(model).run(None, {})[0], atol=1e-5)


@pytest.mark.parametrize("scales", [(1.5, 1), (1, 0.7), (1.1, 1)])
def test_a_resize_has_no_rule_where_rounding_decides_on_an_index_or_a_length(scales):
    with pytest.raises(NoRule):
        read(resize(scales, "nearest"), [])


@pytest.mark.parametrize(
    "unknown",
    [
        node("Relu", ["x"], ["y"], domain="org.example"),
        node("Relu", ["x"], ["y"], slope=2.0),
        node("Conv", ["x", "x"], ["y"], channels_last=1),
        node("Softmax", ["x"], ["y"], temperature=2.0),
        node("MaxPool", ["x"], ["y", "indices"], kernel_shape=[2]),
        fused("Gelu", ["x", "x"]),
        fused("MatMulNBits", ["x", "w", "w_scales", "", "x"], K=32, N=4, bits=4, block_size=32),
    ],
    ids=lambda x: x.op_type,
)
def test_an_unknown_domain_attribute_input_or_output_is_never_a_guess(unknown):
    with pytest.raises(NoRule):
        read(model_of([unknown], {"x": X}, int4_product("x", "y", 32, 4)[1]), [X])
