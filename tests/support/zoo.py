"""Quantized networks, as factories for `quantfuzz check tests/support/zoo.py:FACTORY`.

A factory's name is a key of REAL or SMALL, alone for FX or with a suffix from FORMS:
`resnet18`, `resnet18_loaded`, `small_encoder_pt2e`. It takes another input shape, if given one.
"""

import io
from functools import partial

import networks
import torch
import torch.ao.quantization as tq
import torch.nn.functional as F
from torch import nn
from torch.ao.quantization.quantize_fx import convert_fx, prepare_fx

PRETRAINED = "timm/resnet18.a1_in1k"


def vision(name, shape, **options):
    import torchvision

    return torchvision.models.get_model(name, weights=None, **options)


def pretrained_resnet18(shape):
    from huggingface_hub import hf_hub_download
    from safetensors.torch import load_file

    model = vision("resnet18", shape)
    model.load_state_dict(load_file(hf_hub_download(PRETRAINED, "model.safetensors")))
    return model.eval()  # Its statistics are warm already.


class BackboneAndHead(nn.Module):
    """SSD without its resizing and its choice of boxes, which do not quantize."""

    def __init__(self, shape):
        super().__init__()
        ssd = vision("ssd300_vgg16", shape, weights_backbone=None)
        self.backbone, self.head = ssd.backbone, ssd.head

    def forward(self, image):
        return self.head(list(self.backbone(image).values()))


_NO_AUXILIARY = {"aux_logits": False, "init_weights": False}

# Name: (a function from the input's shape to the float network, that shape).
REAL = {
    "resnet18": (pretrained_resnet18, (1, 3, 224, 224)),
    "mobilenet_v2": (partial(vision, "mobilenet_v2"), (1, 3, 224, 224)),
    "mobilenet_v3": (partial(vision, "mobilenet_v3_large"), (1, 3, 224, 224)),
    "googlenet": (partial(vision, "googlenet", **_NO_AUXILIARY), (1, 3, 128, 128)),
    "inception_v3": (partial(vision, "inception_v3", **_NO_AUXILIARY), (1, 3, 139, 139)),
    "deeplab_v3": (partial(vision, "deeplabv3_resnet50", weights_backbone=None), (1, 3, 64, 64)),
    "ssd_vgg": (BackboneAndHead, (1, 3, 300, 300)),
    "yolo_v5": (lambda shape: networks.Yolo(shape[-1]), (1, 3, 160, 160)),
    "encoder": (lambda shape: networks.Encoder(shape[-1], 4, fused=True), (1, 64, 256)),
}
SMALL = {
    "small_resnet": (lambda shape: networks.resnet(), (1, 3, 16, 16)),
    "small_mobilenet": (lambda shape: networks.mobilenet(), (1, 3, 12, 12)),
    "small_inception": (lambda shape: networks.inception(), (1, 3, 12, 12)),
    "small_deeplab": (lambda shape: networks.Segmenter(), (1, 3, 12, 12)),
    "small_ssd": (lambda shape: networks.Detector(), (1, 3, 12, 12)),
    "small_yolo": (lambda shape: networks.small_yolo(shape[-1]), (1, 3, 12, 12)),
    "small_encoder": (lambda shape: networks.Encoder(shape[-1], 2, fused=False), (1, 6, 16)),
}


def sample(shape):
    """Noise, with broad patches if it is an image. Pooling would average plain noise away."""
    x = torch.randn(shape)
    if len(shape) == 4:
        x = x / 2 + F.interpolate(torch.randn(*shape[:2], 3, 3), shape[2:], mode="bilinear")
    return x


def warmed(model, shape):
    """With random weights and unit statistics, a deep network's output ignores its input."""
    norms = [module for module in model.modules() if isinstance(module, nn.BatchNorm2d)]
    if model.training and norms:
        model.eval()
        for norm in norms:
            norm.train().momentum = 1.0
        model(sample((4, *shape[1:])))
    return model.eval()


def _calibrated(model, inputs):
    model(*inputs)
    model(sample(inputs[0].shape))
    return model


def fx(model, inputs):
    # Without VNNI, x86 kernels overflow on activations of more than 7 bits.
    activation = tq.MinMaxObserver.with_args(reduce_range=True)
    qconfig = tq.QConfig(activation, tq.default_per_channel_weight_observer)
    mapping = tq.get_default_qconfig_mapping("x86").set_global(qconfig)
    return convert_fx(_calibrated(prepare_fx(model, mapping, inputs), inputs))


def loaded(model, inputs):
    # From torch 2.16, TorchScript has only these names.
    traced = torch.jit._trace.trace(fx(model, inputs), inputs, strict=False, check_trace=False)
    file = io.BytesIO()
    torch.jit._serialization.save(traced, file)
    return torch.jit._serialization.load(io.BytesIO(file.getvalue()))


def pt2e(model, inputs):
    from torchao.quantization.pt2e import MinMaxObserver, PerChannelMinMaxObserver, quantize_pt2e
    from torchao.quantization.pt2e.quantizer import QuantizationConfig, QuantizationSpec
    from torchao.testing.pt2e._xnnpack_quantizer import XNNPACKQuantizer

    activation = QuantizationSpec(torch.int8, MinMaxObserver, -128, 127, torch.per_tensor_affine)
    weight = QuantizationSpec(
        torch.int8, PerChannelMinMaxObserver, -127, 127, torch.per_channel_symmetric, 0
    )
    config = QuantizationConfig(activation, activation, weight, None)
    graph = torch.export.export(model, inputs).module()
    # The x86 quantizer refuses ResNet, whose blocks call one ReLU module twice.
    prepared = quantize_pt2e.prepare_pt2e(graph, XNNPACKQuantizer().set_global(config))
    return quantize_pt2e.convert_pt2e(_calibrated(prepared, inputs))


FORMS = {"": fx, "_loaded": loaded, "_pt2e": pt2e}


def build(network, quantize, shape):
    with torch.random.fork_rng(devices=[]), torch.no_grad():
        torch.manual_seed(0)
        model, inputs = warmed(network(shape), shape), (sample(shape),)
        return quantize(model, inputs), inputs


globals().update(
    (name + suffix, partial(build, network, quantize, shape=shape))
    for name, (network, shape) in (REAL | SMALL).items()
    for suffix, quantize in FORMS.items()
)
