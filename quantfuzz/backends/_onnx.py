"""What the backends that read PyTorch's ONNX files declare alike."""

NEEDS = {"onnx": "onnx", "onnxscript": "onnxscript"}
IMPORTS = ("onnx", "onnx.reference")

# Neither exporter takes reference or dynamic models.
FLOWS = (
    *("native", "eager", "eager_qat", "fx", "fx_qat"),
    *("quantize_jit_script", "quantize_jit_trace", "decomposed", "pt2e", "torchao"),
)
