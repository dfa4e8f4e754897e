"""coverage.md: what is drawn."""

from pages.tables import NOTICE, table

from quantfuzz.generators.flows import FLOWS, Flow
from quantfuzz.generators.motifs import MOTIFS
from quantfuzz.generators.ops import OPS
from quantfuzz.generators.ops.base import Op
from quantfuzz.generators.roundtrips import ROUNDTRIPS
from quantfuzz.generators.schemes import SCHEMES

# Passes that match each motif, by the names of their source files. ORT is onnxruntime.
_PASSES = {
    "constant_after": "Inductor binary_folding; ORT conv_mul_fusion, matmul_add_fusion",
    "constant_before": "OpenVINO mul_conv_fusion; ORT matmul_scale_fusion; Inductor joint_graph",
    "constants_in_a_row": "OpenVINO lin_op_sequence_fusion; ORT div_mul_fusion",
    "folded": "Any constant folding",
    "neutral": "ORT noop_elimination; OpenVINO nop_elimination; ExecuTorch remove_noop_pass",
    "siblings": "TVM combine_parallel_matmul; Inductor freezing_patterns, pre_grad",
    "shared_weight": "Inductor pre_grad, binary_folding; ExecuTorch fuse_mul_into_linear",
    "fused_attention": "ExecuTorch convert_to_sdpa; OpenVINO fuse_rotary_positional_embeddings",
    "stem": "ExecuTorch channels_last_tagged_reshape_pass; OpenVINO mul_conv_fusion",
    "separable": "ORT nhwc_transformer, conv_add_act_fusion",
    "squeeze_and_excite": "ORT nhwc_transformer; ExecuTorch channels_last_tagged_reshape_pass",
    "classifier": "ORT qdq_propagation; OpenVINO convert_reduce_to_pooling",
    "upsampling": "ORT onnx_transpose_optimization; OpenVINO low_precision concat",
    "feed_forward": "ORT bias_gelu_fusion, skip_layer_norm_fusion; Inductor mkldnn_fusion",
    "twins": "Any elimination of common subexpressions",
    "pad_into_window": "ORT and OpenVINO pad_fusion; ExecuTorch fuse_pad_into_conv_pass",
    "activation_after": "ORT conv_activation_fusion; ExecuTorch fuse_activation_pass",
    "batch_norm_beside": "ORT conv_bn_fusion; ExecuTorch fuse_batch_norm; Inductor pre_grad",
    "residual": "TVM patterns; Inductor mkldnn_fusion; ORT conv_add_act_fusion",
    "norm_after_sum": "ORT skip_layer_norm_fusion",
    "clips_in_a_row": "ORT relu_clip_fusion; ExecuTorch fuse_clamps",
    "requantized": "ORT double_qdq_pairs_remover; OpenVINO fq_eliminate_sequential",
    "self_gated": "ORT quick_gelu_fusion; OpenVINO swish_fusion, hswish_fusion",
    "gated_mlp": "OpenVINO glu_fusion",
    "attention": "Inductor fuse_attention; ExecuTorch convert_to_sdpa; OpenVINO sdpa_fusion",
    "cached_attention": "OpenVINO stateful_sdpa_fusion; ORT group_query_attention_fusion",
    "experts": "TVM combine_parallel_matmul; OpenVINO fuse_moe_experts",
    "products_in_a_row": "TVM adjust_matmul_order",
    "permutes_in_a_row": "ORT onnx_transpose_optimization; Inductor joint_graph",
    "permutes_around": "ORT onnx_transpose_optimization; OpenVINO transpose_sinking",
    "transposed_product": "TVM fuse_transpose_matmul; ORT matmul_transpose_fusion",
    "reshapes_around": "Inductor mkldnn_fusion; ExecuTorch addmm_mm_to_linear",
    "shuffle": "OpenVINO depth_to_space_fusion, shuffle_channels_fusion",
    "cut_and_joined": "Inductor split_cat; ExecuTorch merge_split_concat_chain",
    "joined_and_cut": "ORT concat_slice_elimination; Inductor post_grad",
    "merged": "TVM remove_redundant_reshape; OpenVINO reduce_merge",
    "moved_across": "ORT qdq_propagation; Inductor quantization",
    "long_sums": "Any kernel with a narrow accumulator",
}


def cell(op: Op, flow: Flow) -> str:
    if not flow.takes_op(op.name):
        return "-"
    has_kernel = op.name == "linear" if flow.scales_at_run_time else op.kernel != "none"
    return ("K" if flow.native_kernels and has_kernel else "F") + "+" * (
        op.name in (flow.anchors or ())
    )


def coverage() -> str:
    flows = [[f"`{f.name}`", f.summary, ", ".join(f.roundtrips)] for f in FLOWS.values()]
    schemes = [
        [f"`{name}`", summary, ", ".join(f.name for f in FLOWS.values() if name in f.schemes)]
        for name, summary in SCHEMES.items()
    ]
    trips = [[f"`{trip.name}`", trip.summary] for trip in ROUNDTRIPS.values()]
    ops = [[f"`{op.name}`", *(cell(op, flow) for flow in FLOWS.values())] for op in OPS.values()]
    motifs = [[f"`{name}`", str(f.__doc__), _PASSES[name]] for name, f in MOTIFS.items()]
    return f"""{NOTICE}
# Schemes, flows, round-trips, motifs and ops

## Schemes

{table(["Scheme", "What it is", "Flows"], schemes)}

A case may have several, such as int4 weights under per-token activations in bfloat16. `--schemes`
allows only the named ones. Groups hold 2 to 512 weights. The MX formats compute in bfloat16.

A weight's scales may lie along its output or its input channels, and its zero points may be int32
or int64. One weight in five has a channel or a group of zeros. In the `decomposed` flow, one in
four has another `storage`: `uint8`, `channels_last`, `tensor_scale` (one scale, held as a tensor),
`float64_scales` or `no_zero_points`. In `onnx_qdq` it may be `uint8`, `no_zero_points`,
`transposed` or `coarse_bias` (an int32 bias at four times the scale of its sums). That flow also
varies the opset, leaves out zero points of 0, and gives scales the shape [1].

These forms are **not drawn**:

- Activations with a stored scale for each channel or block, but where NNCF chooses them.
- Scales in half precision, but where a quantizer makes them so.
- Weights in uint4 or 2 bits, but from the vendors' tools. Weights of 3, 5, 6 or 7 bits.
- Zero points that are floats, and blocks along another axis than the last or in two axes.
- Weights that are stored transposed, outside an ONNX file.
- One module that is called twice.
- Activations in uint16 but from onnxruntime, in int32 or in NVFP4, and the 6-bit MX formats.
- The `fnuz` types of float8.

## Flows

{table(["Flow", "How the model is quantized", "PyTorch round-trips"], flows)}

Flows that calibrate vary their observers (min-max, moving average, histogram), per-tensor and
per-channel weights, symmetric and reduced ranges, and 7-bit or 8-bit weights. All vary the engine.
Five cases in eight use a flow that PyTorch still supports: `decomposed`, `pt2e` or `torchao`. The
flows of [the vendors' tools](workflows.md) go only to the converters that declare them.
A check fails with a harness error if its model ran no quantized op.

## Round-trips

{table(["Round-trip", "What it does"], trips)}

They are drawn alone and in chains. PyTorch's result must not change by a bit, but for the
[order of a float sum](cli.md#verdicts). The three `tvm_` ones go with every flow, under the
built-in TVM converters. `openvino_ir` and `aoti_package` go with [their own](backends.md).

## Motifs

A motif is a few nodes that an optimizer rewrites. Its ops, shapes, arguments and scales are drawn.
Most cases have one or two, beside single ops, and they reduce like any other nodes.

{table(["Motif", "What it is", "Passes that match it"], motifs)}

Each condition of a rewrite is broken now and then, which gives a *near miss*: an argument is not
the neutral one, a result has another grid, or an inner tensor is returned or read elsewhere.
Otherwise the inner tensors are hidden, since returning one stops fusion. Where the case chooses
its own grids, they are float in some cases and quantized in others.

## Constants and sizes

- **Constants** are drawn as any operand of an op that has several, and as all operands of any op
  but an embedding or a recurrent one. They are held as floats or as codes.
- **Weights** of two layers may be one tensor, equal ones, or the same codes at other scales.
- **Large axes.** Two new inputs in five have an axis on or beside a multiple of 8 to 512: half
  of them of up to 100, and half of up to about 4,000. So may a layer's outputs, a pool's window
  and a table's rows. The other axes shrink, to at most 6,000 elements in all.
- **Many operands.** A cat or a stack may have up to 18.
- **Large values.** In float16, one input has values whose squares overflow.
- **Long sums.** One case in 48 sums 10,000 to 140,000 codes near the end of their range. It has 9
  inputs in place of 32.

A converter that declares `ops` or `flows` and no `schemes` gets inputs in place of constants, and
no tied weight.

## Ops by flow

- **K**: PyTorch has a quantized kernel. A call that the kernel refuses runs as F.
- **F**: it runs in float, between a dequantize and a quantize where the flow puts them.
- **+**: the flow is sure to quantize it, so each of its graphs starts with such an op.
- **-**: not drawn. The flow has no form of it.

`pt2e` gets a batch norm only after a convolution, since one that is not folded costs `convert_pt2e`
15 seconds.

{table(["Op", *FLOWS], ops)}
"""
