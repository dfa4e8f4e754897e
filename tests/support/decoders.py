"""Small decoders with a KV cache, in each way that models keep one."""

import copy

import torch
import torch.nn.functional as F
import torchao.quantization as ao
from torch import nn

import quantfuzz

WIDTH, CAPACITY, WORDS = 64, 16, 50
TOKENS = torch.tensor([[7, 31, 4, 19, 42, 11, 26]])
CALLS = [(TOKENS[:, span], torch.arange(7)[span]) for span in (slice(5), slice(5, 6), slice(6, 7))]
WRITES = {
    "index_copy": lambda cache, at, new: cache.index_copy_(1, at, new),
    "index_put": lambda cache, at, new: cache.__setitem__((slice(None), at), new),
    "slice_scatter": lambda cache, at, new: cache.copy_(
        cache.slice_scatter(new, 1, int(at[0]), int(at[-1]) + 1)
    ),
}


class Decoder(nn.Module):
    """Its cache is in buffers."""

    def __init__(self, write="index_copy"):
        super().__init__()
        self.table, self.write = nn.Embedding(WORDS, WIDTH), WRITES[write]
        self.query, self.key, self.value, self.out = (nn.Linear(WIDTH, WIDTH) for _ in range(4))
        self.register_buffer("keys", torch.zeros(1, CAPACITY, WIDTH))
        self.register_buffer("values", torch.zeros(1, CAPACITY, WIDTH))

    def forward(self, tokens, positions):
        x = self.table(tokens)
        self.write(self.keys, positions, self.key(x))
        self.write(self.values, positions, self.value(x))
        mask = torch.arange(CAPACITY) <= positions[:, None]
        return self.out(F.scaled_dot_product_attention(self.query(x), self.keys, self.values, mask))


class Passing(Decoder):
    """Its cache is passed in and out, and grows."""

    def forward(self, tokens, keys, values):
        x = self.table(tokens)
        keys, values = torch.cat([keys, self.key(x)], 1), torch.cat([values, self.value(x)], 1)
        heads = (y[:, None] for y in (self.query(x), keys, values))
        return self.out(F.scaled_dot_product_attention(*heads)[:, 0]), keys, values


def with_int4(model, config=ao.IntxWeightOnlyConfig):
    ao.quantize_(model.eval().requires_grad_(False), config(torch.int4, ao.PerGroup(32)))
    return model


def in_buffers(write="index_copy"):
    torch.manual_seed(0)
    return with_int4(Decoder(write)), CALLS[0]


def passed_in_and_out():
    torch.manual_seed(0)
    return with_int4(Passing()), (CALLS[0][0], torch.zeros(1, 0, WIDTH), torch.zeros(1, 0, WIDTH))


def llama(model=None, capacity=CAPACITY):
    """A model of transformers with its static cache."""
    import transformers
    from transformers.integrations.executorch import TorchExportableModuleWithStaticCache

    torch.manual_seed(0)
    sizes = {"hidden_size": WIDTH, "intermediate_size": 128, "num_hidden_layers": 1}
    heads = {"num_attention_heads": 4, "num_key_value_heads": 2, "initializer_range": 0.1}
    model = model or transformers.LlamaForCausalLM(
        transformers.LlamaConfig(vocab_size=WORDS, **sizes, **heads)
    )
    sizes = {"batch_size": 1, "max_cache_len": capacity}
    model.generation_config = transformers.GenerationConfig(
        use_cache=True, cache_implementation="static", cache_config=sizes
    )
    model = TorchExportableModuleWithStaticCache(
        with_int4(model, ao.Int8DynamicActivationIntxWeightConfig)
    )
    return model, dict(zip(("input_ids", "cache_position"), CALLS[0], strict=True))


def in_pytorch(spoil=lambda model, number, args: args):
    """Make a converter that runs a copy of the model. `spoil` comes before each call."""

    @quantfuzz.converter
    def convert(job):
        model, numbers = copy.deepcopy(job.model), iter(range(99))

        @torch.no_grad()
        def run(*arrays):
            results = model(*spoil(model, next(numbers), [*map(torch.from_numpy, arrays)]))
            return [x.numpy() for x in (results if isinstance(results, tuple) else [results])]

        return run

    return convert
