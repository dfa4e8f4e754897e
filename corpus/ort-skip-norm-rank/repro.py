"""onnxruntime: The optimizer fuses a layer norm over two axes into SkipLayerNormalization, which refuses it.
Seen on onnxruntime 1.20.1 and 1.24.2. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken.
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
(folder / 'model.onnx').write_bytes(zlib.decompress(base64.b64decode(b'eNrtWctvG0UYzzpp6k5LG5aWtgbKYoicBGcfNn4kbWgTkUi1+qJNValRGG3ssbPJena7OyaPqlLVI0cQXODQKwIhEAiJSqgHBBwoSAgJCf4BbkjcEAfg25ftOGunaUpppVhxdveb1/fN9/v9ZmYdRfxOc4UZVnE+hlKikhblF4tmbfTzMfRXFO3FZctYJRSbqqVWZbTjdVXHineR+QMlcqWmUqatEmwSCzNCbcOKxahRIji0LN73St18SqNEtYZ2ox51WbMPcTe5SOE7Du2iapXYplok/JfcqOB6JpJl07CYiJkFdhFTg2KbWVqRYb/kmG4UVd1+GarUTF0rr2Cjxswas5tKVCOo3tRBo/ySpZrgqRTq+KgQGEsQWdGomoZNSmJoXbCW1ZrOCj9w6Ii5WBG9GAxKl8Wirto2nteIpYJthf+Am0k88BATSSGx+XASs4XfOfRkS0DlZeykm/+J6w9tLYwKM7RWxTWbWPaYMiuMCeCLjss1WmSaQWeYalUIG/O7NG1x857NDkAfNvQ80D+H1yI2KciiLKeyubSSy+aVTC6dTivpLJiTwnD2paSQTSd9jGmU5QeTwuKS39nVa4OFoyjWEq+DTmwXDZPY/DMzCWcqQ32D2boVWdfaZmpx0Usx/25kStOJEJdY1ZTcHsq11dXhZbu6fCWvr0iyZBctlRXnnQoyqcwbVyyrUREXVZvgjGiuxJOCDlwSFAhHo0LZsCCEEhLgwxQIxCZ6WdRdtmGmDDB5EMr8sZcMa1GqqhqVwM1lyZ9QSdfmJFCFeYOmRUWRbI2RYaDkolohtuTGI1EqVY1STQeD13ezJ+n1rliE1SwqTPmeDGgUsJv0nFsiWmU+eJjTVHsQfdqLet0qvuikvUuKfyJMcg65khMmOHtf7SA3366Rmy/+F7m5e7HpJDV3Npaa9x8qqeksNL+2F5rbXP9/JzN3JzLMkxVFzsmZfD6VzafTI1kH8rL7l8pkAk2phYnKSEdRecoTlXBJOdJRUbrQG7tQGD9aKHQwVLGwEnu6/cqNlY3W7u/XkOn2w7N2Y2V79XZI9Ud7Uv3cZvXGygNev0NqbYlrYx259myHBRwr20v41pbwX3pR+AmBd3UoE+tz5WbaUqntoARn4rvqD0OPoR5oUT3Bnei6ye0sLDaLy2s+oZsn8TT0pUv1OQrUh1LRj9H3WvS0y685KqjgU1AUUL+2IfMvzCTCPXDw1Hlkp0bIoIC2j9sT9G2u36u+eT6GjNVEuDbYTwrhJfe0ltWT0njY5tbWuHWnF7Vbxb1VPsP3ej3Fdrss8x7ivadVdrqmb9Npm07bdGrQ6c9u/7Sp+NcU362WSrGoyx24i3ePl0qF0WbWDLdlDdT3iQB34rSb6cLZDUkw3IkELd1Bwq+3h3e5H2reI7QbYzSfeLKAYJZrhetgR7ju9uAKHYK373Ad4bl8v9GZWY/OPHjtDQ8uDTghQUTosx3ISbWnmnke6eoK0JMaVjW2z1POuiHOn3Luz8CtqmurqjOLQ48jBIHY85itmMQ9CYFpJzFtTTfogQ+/TuRuctzQfv+k9Pc//sc9Mp1sxtOx9ipc9yDQ17qhrrGXNoRXZkN4re8WEvdRe5i9BSpab3KvSrpuzCbYQV6SwgyoZ2o2KZwxKAn+K2RYhgxPwbmItIJS7ghK3tfQ+rAQ4iedsfkmd7/BmV0PzhHwfqppNgZYPikMOKEPhoQ+yCNHRnEFjoTzQ7EoF430dU+0vK0vRL45PnTQLeMmPHgXol1d148736E90MB7j1/guob2BVWUQs+SLB2F4ohnSK0pThd6blWkY5e/4oLXczyP+qIcvwdFopz/jcTHkNSYUP8E7PqKba1CVdBmIp50ml8wSVFc1GiJRxcvTJ7HJ8+cuzgNzTObaA7Lqa3ZACbG9zhzFE+g51rSaVhaRaPgv8toBw98hMmNKJRHN4psI4rUoxtFbm4W+RvWkCC4+HEkb+jFWfeFSiOK3W4UZy9OQxhzKmpS9tB52uoQCz9yrb+X8XvRnmg3H62PMbL5XPROXJyamjy/hTxMWzUSz9xNHvpafz5ZuBysi04kXFMk4+gFpz+nJ1A/zWQg6UyrwvbWEsuGXiIlp6cqf3jG3QCA5Dr9ZIObXGJ2YV/wO2Iv6oFZ6goMimvgGoaUa4g0DOl6jUS7Vwwt/i4Mhr4YdYEQWQuEheG2R6sw3CwcDA5cjSEjTuHCYXdjEdbmBvdeJARtk+6FlM5ZBmS22ppe/jcOPS+4TLeRiet7bOxtaEeFc+Pnx09PTk+eF/y1tnFU8De9CdSa4VHBw1e9ydrihNBA0pgDJMSgSUMeEMuufcyteQR//decKDggNjEGNW9smu03uDxKbTg9lkorBBcNasM6rVFm85Gr1yZ6UFff/n8BUHOJbA==')))
converted = str(folder / 'model.onnx')
inputs = [[np.array([[[2.73, 2.11]]], 'float32'), np.array([[[-0.712, 0.859]]], 'float32'), np.array([[[2.2, 1.02]]], 'float32')]]
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
run = load(converted, {'optimize': 'true'})
results = [run(*xs) for xs in inputs]
