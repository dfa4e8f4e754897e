"""An ONNX converter that computes Hardmax for Softmax."""

import onnx

from quantfuzz.onnx_file.files import plain_session


def convert(job):
    model = onnx.load(job.path("onnx"))
    for node in model.graph.node:
        node.op_type = node.op_type.replace("Softmax", "Hardmax")
    session = plain_session(model)
    return lambda *xs: session.run(None, {f"input{at}": x for at, x in enumerate(xs)})
