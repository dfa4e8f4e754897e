"""openvino-cpu: A strided convolution with two outputs for each input channel gives wrong values.
Seen on torch 2.13.0+cpu, openvino 2026.5.1. Exits 1 while that holds, 0 once it is fixed, 2 if the set-up is broken."""
import os, sys
os.environ['ORT_DISABLE_TELEMETRY'] = '1'
sys.excepthook = lambda *error: (sys.__excepthook__(*error), os._exit(2))
import torch, torch.nn.functional as F, torch.nn as nn, torch.ao.quantization.fx._decomposed
qd = torch.ops.quantized_decomposed
class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer('conv2d_t1_weight', torch.ones((40, 1, 1, 2), dtype=torch.int8))
    def forward(self, t0):
        t0 = qd.quantize_per_tensor(t0, 0.0183528, 0, 0, 255, torch.uint8)
        t1 = F.conv2d(qd.dequantize_per_tensor(t0, 0.0183528, 0, 0, 255, torch.uint8), qd.dequantize_per_tensor(self.conv2d_t1_weight, 0.00625991, 0, -128, 127, torch.int8), None, stride=(1, 2), groups=20)
        return qd.dequantize_per_tensor(qd.quantize_per_tensor(t1, 0.1, 0, 0, 255, torch.uint8), 0.1, 0, 0, 255, torch.uint8)
example = (torch.tensor([[[[1.5383136, 0.8246054], [-0.3248969, 2.7561202], [0.711338, 1.087127], [1.1729904, 1.2290579]], [[-0.78246284, -0.17958722], [2.8936512, 2.5326827], [0.19275342, 3.7900417], [2.9096081, 1.9657606]], [[-0.8169628, 0.038838997], [3.761897, 0.5035963], [2.4257994, 1.2155731], [-0.17743245, 1.7008504]], [[3.7807877, 3.6547134], [1.1137079, 1.9427793], [0.4595456, -0.8276377], [0.89557993, 4.542401]], [[4.072038, 1.3714252], [3.854062, 0.075341165], [0.71049714, 4.667377], [0.39820024, -0.37775433]], [[4.1242027, -0.35997623], [2.5619373, -0.5293545], [3.3525286, -0.5340455], [1.9985315, 0.10759532]], [[4.6799526, 1.1349798], [0.71460444, 3.6304107], [0.82335776, 2.568543], [-0.20963752, 2.4034052]], [[1.3327667, 4.3970275], [3.6660118, 4.3146505], [2.48743, 0.0553378], [4.039604, 4.4864964]], [[-0.09240388, 0.71482784], [-0.26268584, -0.75522906], [2.2225373, 1.0457298], [0.28210554, 3.8250034]], [[2.8327734, 2.3384187], [4.1998425, 0.73725617], [-0.065381356, -0.51973885], [1.7829161, 4.6223845]], [[3.979707, 3.326583], [2.018052, -0.7643006], [0.12653087, 0.3504679], [3.9200232, 1.9004557]], [[4.471065, -0.8712429], [3.9514256, 1.8333193], [4.125656, -0.1436069], [0.5976138, 4.011669]], [[0.6773174, 0.06597598], [0.8863838, 0.021898305], [-0.4313756, 2.3961596], [3.118518, 3.2171457]], [[0.7707092, -0.70739496], [1.5208285, 3.1890128], [1.3421404, -0.6182113], [-0.111579314, 3.2941933]], [[3.241842, -0.9789936], [2.5792327, -1.0161453], [-0.7087689, 1.2392913], [1.5012913, 0.22263016]], [[0.043372344, 0.22957815], [3.9330559, 2.0575528], [2.2435737, 2.8235972], [4.6609797, 3.6860192]], [[4.55539, 3.2315493], [1.1783485, -0.09120691], [4.618046, 4.045509], [3.588727, 1.3450063]], [[4.288055, 2.2879481], [2.6728668, -1.0866178], [4.5663853, 1.3032606], [3.626025, 2.9945428]], [[0.3200072, 0.28161418], [2.6660073, -0.7585094], [4.233811, -1.0126443], [1.7867221, 3.4815872]], [[1.3056893, 2.7143183], [1.3212209, 2.660715], [3.5444472, 4.589499], [3.9538176, 0.7865726]]]]),)
model = Model().eval()
model.conv2d_t1_weight = qd.quantize_per_tensor(torch.tensor([[[[-0.05007928, 0.01251982]]], [[[0.33177522, -0.23161668]]], [[[-0.01877973, -0.35055497]]], [[[-0.3693347, 0.15023784]]], [[[0.35681486, -0.00625991]]], [[[-0.08137883, -0.3004757]]], [[[0.01251982, -0.03755946]]], [[[0.28795585, 0.28169596]]], [[[0.17527749, -0.11893829]]], [[[0.3818545, -0.29421577]]], [[[-0.04381937, 0.0]]], [[[0.06885901, 0.17527749]]], [[[-0.15023784, 0.08137883]]], [[[-0.03755946, 0.23161668]]], [[[-0.16275766, 0.27543604]]], [[[-0.3755946, -0.39437434]]], [[[-0.13771802, 0.00625991]]], [[[0.39437434, -0.3004757]]], [[[-0.01877973, 0.11267838]]], [[[-0.3192554, 0.30673558]]], [[[0.32551533, -0.11893829]]], [[[0.36307478, 0.05007928]]], [[[0.05633919, 0.2629162]]], [[[0.36307478, 0.01251982]]], [[[0.18153739, -0.3755946]]], [[[0.11893829, 0.01251982]]], [[[-0.1877973, -0.23787658]]], [[[-0.36307478, -0.11267838]]], [[[0.28169596, -0.21283694]]], [[[0.2441365, 0.3693347]]], [[[0.35681486, -0.06885901]]], [[[-0.08763874, 0.00625991]]], [[[0.00625991, -0.02503964]]], [[[-0.0625991, 0.3818545]]], [[[-0.16901757, -0.3129955]]], [[[-0.3693347, 0.27543604]]], [[[0.2629162, 0.2629162]]], [[[0.3192554, 0.28795585]]], [[[0.36307478, 0.15023784]]], [[[0.21283694, 0.16901757]]]]), 0.00625991, 0, -128, 127, torch.int8)
sys.excepthook = sys.__excepthook__  # From here on, an exception is the bug.
def quiet_openvino():
    import sys
    sys.modules['openvino_telemetry'] = None
    import openvino
    return openvino
def with_float_weights(program):
    import torch
    model, qd = (program.module(), torch.ops.quantized_decomposed)
    graph, fetch = (model.graph, torch.fx.Interpreter(model).fetch_attr)
    plain = (qd.dequantize_per_tensor.default, qd.dequantize_per_channel.default)
    for node in [x for x in graph.nodes if x.target in plain and x.args[0].op == 'get_attr']:
        model.register_buffer((name := f'{node.name}_reals'), node.target(*torch.fx.map_arg(node.args, lambda x: fetch(str(x.target)))))
        inverse = getattr(qd, node.target.__name__[2:].partition('.')[0]).default
        with graph.inserting_before(node):
            weight = graph.get_attr(name)
            if node.args[-1] == torch.int32:
                node.replace_all_uses_with(weight)
                graph.erase_node(node)
            else:
                node.update_arg(0, graph.call_function(inverse, (weight, *node.args[1:])))
    model.recompile()
    return model
_EXACT = {'INFERENCE_PRECISION_HINT': 'f32', 'DYNAMIC_QUANTIZATION_GROUP_SIZE': 0, 'INFERENCE_NUM_THREADS': 1}
ov = quiet_openvino()
arguments, adapted = ((with_float_weights(torch.export.export(model, example)), example), lambda run: run)
graph = ov.convert_model(torch.export.export(*arguments))
kept = slice(-len(graph.inputs), None)
graph.reshape({at: list(x.shape) for at, x in enumerate(arguments[1][kept])})
compiled = ov.compile_model(graph, 'CPU', {**_EXACT, 'EXECUTION_MODE_HINT': 'ACCURACY'})
run = adapted(lambda *xs: compiled(xs[kept]).to_tuple())
got = torch.tensor(run(*(x.numpy() for x in example))[0])
right = model(*example)
torch.testing.assert_close(got, right, rtol=0, atol=1.24e-05)
