"""Models of the transformers library under each torchao config, and converters that spoil them."""

import copy

import torch
import torchao.quantization as ao
import transformers
from torch import nn

import quantfuzz
from quantfuzz.oracle.arrays import as_array, as_tensor
from quantfuzz.oracle.calling import joined, run_plainly

QUIET = {"set_inductor_config": False}
CONFIGS = {
    "int4": lambda: ao.IntxWeightOnlyConfig(torch.int4, ao.PerGroup(32)),
    "int8": lambda: ao.Int8WeightOnlyConfig(**QUIET),
    "float8": lambda: ao.Float8WeightOnlyConfig(**QUIET),
    "token_int4": lambda: ao.Int8DynamicActivationIntxWeightConfig(torch.int4, ao.PerGroup(32)),
    "token_int8": lambda: ao.Int8DynamicActivationInt8WeightConfig(**QUIET),
}
FORMS = [(x, dtype) for x in CONFIGS for dtype in ("float32", "bfloat16")] + [
    ("dynamic", "float32")
]
SENTENCE = "The bridge was closed for a week, so the ferry ran twice as often."
SIZES = {"vocab_size": 96, "hidden_size": 64, "intermediate_size": 128, "num_attention_heads": 2}


def tiny(kind, layers=1):
    torch.manual_seed(0)
    sizes = {**SIZES, "num_hidden_layers": layers, "initializer_range": 0.1}
    if kind == "encoder":
        model = transformers.BertModel(transformers.BertConfig(**sizes))
    else:
        model = transformers.LlamaForCausalLM(transformers.LlamaConfig(**sizes))
    # A fresh norm's results sum to zero, and a row whose weights all shift then changes nothing.
    for norm in (x for x in model.modules() if isinstance(x, nn.LayerNorm)):
        nn.init.uniform_(norm.weight, 0.5, 1.5)
    ids = torch.randint(96, (1, 6))
    return model.eval(), {"input_ids": ids, "attention_mask": torch.ones_like(ids)}


def pretrained(name):
    is_encoder = "bert" in transformers.AutoConfig.from_pretrained(name).model_type
    kind = transformers.AutoModel if is_encoder else transformers.AutoModelForCausalLM
    tokens = transformers.AutoTokenizer.from_pretrained(name)(SENTENCE, return_tensors="pt")
    return kind.from_pretrained(name, dtype=torch.float32).eval(), dict(tokens)


def quantized(model, config, dtype=torch.float32):
    """`config` is one of CONFIGS, or "dynamic" for quantize_dynamic."""
    if config == "dynamic":
        torch.backends.quantized.engine = "qnnpack"  # whose sums are right on every CPU
        return torch.ao.quantization.quantize_dynamic(model, {nn.Linear})
    ao.quantize_(model := model.to(dtype), CONFIGS[config]())
    return model


def with_static_linears(model, tokens, in_float=()):
    """Quantize each linear layer in eager mode, and leave the residual stream in float."""
    tq = torch.ao.quantization
    activation = tq.MinMaxObserver.with_args(reduce_range=True)
    for name, layer in list(model.named_modules()):
        if isinstance(layer, nn.Linear) and name not in in_float:
            model.set_submodule(name, wrapper := tq.QuantWrapper(layer))
            wrapper.qconfig = tq.QConfig(activation, tq.default_per_channel_weight_observer)
    tq.prepare(model, inplace=True)(**tokens)
    return tq.convert(model)


def spoiled(path, spoil):
    """A converter that runs the model in PyTorch, after `spoil` has changed one of its layers."""

    @quantfuzz.converter
    def convert(job):
        model = copy.deepcopy(job.model)
        spoil(model.get_submodule(path))
        count, names = len(job.example_inputs), list(job.example_kwargs)

        def run(*arrays):
            tensors = [*map(as_tensor, arrays)]
            args = joined(tensors[:count], dict(zip(names, tensors[count:], strict=True)))
            return [*map(as_array, run_plainly(model, args))]

        return run

    return convert


def doubled(layer):
    layer.register_forward_hook(lambda module, args, result: result * 2)


def a_step_off(layer):
    """The second group of row 3, or all of that row if it has one scale."""
    if callable(layer.weight):  # of quantize_dynamic
        weight = layer.weight()
        values = weight.dequantize()
        values[3, 32:64] += weight.q_scale()
        layer.set_weight_bias(
            torch.quantize_per_tensor(values, weight.q_scale(), 0, torch.qint8), layer.bias()
        )
        return
    codes, size = layer.weight.qdata[3], layer.weight.block_size[1]
    group = codes[size : 2 * size] if size < len(codes) else codes
    if group.is_floating_point():  # the next float8 away from zero, short of NaN
        bits = group.view(torch.uint8)
        bits += (bits & 127) < 126
    else:
        group += group < 127
