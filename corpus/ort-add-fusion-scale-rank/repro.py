"""onnxruntime: The optimizer fuses an add whose scale is no scalar into QLinearAdd, which refuses it.
Seen on onnxruntime 1.20.1 and 1.31.1. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken.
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
(folder / 'model.onnx').write_bytes(zlib.decompress(base64.b64decode(b'eNqNlU1P20AQhrtbB5xpG8zUKsEFUbk3H/AXSdRQqQV6wYIDFScukamtEqm107CpClcOSEiofwGpt0r9j3UIiTe21+YQyzvv+Jl3xplEruPi4ILFwy9n2oKzabubVvfvEniwEkfRr273aORHrH8ZHvSj0B/2XAdXJ8Kn8EdG6miwH4RJiF30tnR5ei9muWJWm2O1HsOyxKwWx2o/hmWLWVscq8Oxrggs9KPBiFlCqNj5hnlfxjIzUjxiCbFnaa+KE/TG/Dl1ISzmit/rgwu7yoVd5WIfqhrChrnnn7MUXbs/69L4atSBsrhJ7wiFawKZVBC/GrHUQs3MRWfFl3OarmQjcAhV80Fl4tROyYsPkXxjtwRy6WL/bbHUwbV8a5yFlwVqQXvHUDIhKC2BL8ydIEgrSuOj/jS5wAdEcy+OzlnyaJpQn8V0eXpnqFD76X8bhYasEE/6F1y9vyMSfEQ1BXBdPeOiHGR5Cqkp1CPbYwKDeXtQ4AgKi2BTuAlLVStwDMKHccUMJsN0M0vQmBfyX5ojfM2l5OaKebFywJ9xvQDJTVotkstHniytqEcoawDKrSB13mlamlK9tAjf/X7U+zr0B2fGG5kodFf0G+yRG+NtkkFEGfZkZuUYxyNPyjGuJ/12/myfNKd/F9iA5zJBGahMx5+ZYmeVUxWSCWSju1RR/wPWnYfv')))
converted = str(folder / 'model.onnx')
inputs = [[np.array([[-1.9, 1.61], [-2.22, 1.87]], 'float32'), np.array([[1.27, 1.27], [1.27, 1.27]], 'float32')]]
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
run = load(converted, {'optimize': 'true'})
results = [run(*xs) for xs in inputs]
