"""onnxruntime: A layer norm of large and equal values gives NaN.
Seen on onnxruntime 1.20.1 and 1.26.0. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken.
Run it there: old/bin/python - < repro.py"""
import base64, os, pathlib, sys, tempfile, zlib
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
os.environ['ORT_DISABLE_TELEMETRY'] = '1'; sys.modules['openvino_telemetry'] = None
import numpy as np
from typing import Any
import onnxruntime
def load(path: Any, options: dict[str, str]) -> Any:
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = 1
    if options["optimize"] == "false":
        settings.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(path, settings, ["CPUExecutionProvider"])
    def run(*xs: Any) -> list[Any]:
        # The inputs are input0, input1 and so on. A scripted list becomes one ONNX sequence.
        feed = {x.name: xs[int(x.name[5:].partition(".")[0])] for x in session.get_inputs()}
        return [y for ys in session.run(None, feed) for y in (ys if type(ys) is list else [ys])]
    return run
folder = pathlib.Path(tempfile.mkdtemp())
(folder / 'model.onnx').write_bytes(zlib.decompress(base64.b64decode(b'eNqVVM1Kw0AQ7obWpqPUdK1QiqdclB6apj9WRVGsBylF8CR4KasEXWiTmqZiBUG8efIV+gA+gC/gIwjefRDdqLFpMo0a2JCdYb6Z7+ObyCma7A0dyz49z8+Ui3qlWNp4nYNNSrWGZfYdZjpta+D0Bk67lE/9xFTZ+ypkIHHJOgOjkFCkJomNSBwaNDuu1sf1s76oDyHrIcgKacYfXo62XJAuzHBT1JUABQNkQJrTDgciwK+NFjcNZo9bzwcyanryDrswtZimtQbr+3RIfN7VuPsupEByrJw0ItIk7zLKu/wr7x0/SAUFqUTLfwOBgQEdC9A+NK/tGRdTVMyEcqoSjAD3E6iiBKo+AhsegaIMQoeVWOx2+y/HZTrRqoa2qkW2+tvjtnoiEKEMoJQBnY4uaS02NOwDy+6yDr9mDrfM8ewLSFal4ZiwT5xd8X7u3XuI8KDwQ9Lo9XnHMhcfn5frI0ImbbmKqrQ61ZZ3w7fNkC3rKEh9qi1vXYR7ApHMAZ0S0LbCpYFl1f0uDeZC274PEQBU+VofH2TyO/LLzq+huqz9T9x1FGQ9WlwOoaEBHQzQTlQq68J5IX/r4f2m0GXcbJ/ZrHd+nPN+0jQNczKhMkgyEQdOsiAgg9FdScl+AHWo/20=')))
converted = str(folder / 'model.onnx')
inputs = [[np.array([[10.2, 10.2, 10.2, 10.2, 10.2, 10.2, 10.2, 10.2, 10.2, 10.2]], 'float32')]]
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
run = load(converted, {'optimize': 'true'})
results = [run(*xs) for xs in inputs]
got = results[0][0]
right = np.array([[0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0]], 'float32')
np.testing.assert_allclose(got, right, rtol=0, atol=3.41e-06)
