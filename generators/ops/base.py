"""What an op spec says: how to draw a call, and how to write it as PyTorch source."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, StrictBool, StrictFloat, StrictInt, create_model

from quantfuzz.generators.arrays import Shape
from quantfuzz.generators.drawing import Call, Draw, Tensor
from quantfuzz.generators.graph import Frozen, Node
from quantfuzz.generators.site import Site

MAX_RANK = 5
REQUIRED = ...
# These flows can have an op that PyTorch has no quantized kernel for.
IN_FLOAT_FLOWS = (
    *("decomposed", "pt2e", "torchao", "onnx_qdq", "ort_static", "ort_dynamic", "ort_nbits"),
    *("nncf_static", "nncf_weights", "ai_edge_static", "ai_edge_weights"),
)

Kernel = Literal["same", "special", "none"]
Bool = StrictBool
Real = StrictFloat
Int = Annotated[StrictInt, Field(ge=-(1 << 24), le=1 << 24)]
Count = Annotated[StrictInt, Field(ge=1, le=1 << 24)]  # zero kills some kernels with SIGFPE
Ints = Int | tuple[Int, ...]
Counts = Count | tuple[Count, ...]


@dataclass(frozen=True)
class Setting:
    """What decides whether PyTorch has a quantized kernel for a node."""

    shapes: Sequence[Shape]
    dtype: str
    engine: str


class Op:
    """A spec. Class attributes are defaults that a family of ops overrides.

    A spelling is a template over `{x}`, `{y}`, `{xs}`, `{args}`, each argument and each parameter.
    One named `module...` is a constructor, and one named `...inplace` overwrites `{x}`.
    """

    name: str
    spellings: Mapping[str, str]
    arguments: Mapping[str, tuple[Any, Any]] = {}  # PyTorch's name: (type, default)
    parameters: tuple[str, ...] = ()
    required_parameters: tuple[str, ...] = ()
    ranks: Sequence[int] = range(MAX_RANK + 1)  # of the first operand
    arity: int | None = 1
    axes = 0  # spatial ones, the last of the first operand
    several_outputs = False
    quantizes_weight = False
    fuses_relu = False
    broadcasts = False
    absorbs_batch_norm = False  # the flows fold a batch norm that follows into its weight
    keeps_range = False  # its results suit its operand's quantization
    float_share = 0.0  # how often a call on a float input, with infinities, comes with it
    may_alias = False  # the result can be a view of the operand
    # On native quantized tensors: the same call works and derives its own output parameters,
    # or a special op takes them, or there is no kernel.
    kernel: Kernel = "same"
    float_only_spellings: tuple[str, ...] = ()
    absent_on: tuple[str, ...] = ()  # engines
    # The flows that take it, if not all do.
    only_in: tuple[str, ...] = ()
    clamps_first = False  # with its arguments min and max
    takes_ids = False  # as its first operand, which is a new input
    has_float_form = True  # so that it can be left unquantized
    has_half_kernel = True
    takes_dynamic_batch = True

    @property
    def usual_rank(self) -> int:
        return self.ranks[0] if self.ranks[0] > 1 else 2

    def accepts(self, shape: Shape, first_free_axis: int) -> bool:
        return len(shape) in self.ranks and len(shape) > first_free_axis - 1

    def fit(self, d: Draw, shape: Shape) -> Shape:
        """Adapt the shape of a new input, which has one of `ranks`, until the op accepts it."""
        return shape

    def draw(self, d: Draw, x: Tensor) -> Call:
        return Call()

    def has_kernel(self, node: Node, setting: Setting) -> bool:
        """Whether PyTorch runs this node on quantized tensors. If not, it is a float island."""
        return self.kernel != "none" and node.spelling not in self.float_only_spellings

    def spellings_for(self, node: Node, shapes: Sequence[Shape]) -> list[str]:
        """The spellings that can express every argument of the node."""
        return [
            spelling
            for spelling, template in self.spellings.items()
            if "{args}" in template or all(f"{{{key}}}" in template for key in self.given(node))
        ]

    def fields(self, site: Site) -> dict[str, str]:
        """What the templates are filled with."""
        return {
            **{key: repr(value) for key, value in self.args(site.node).items()},
            "args": ", ".join(f"{key}={value!r}" for key, value in self.given(site.node).items()),
            "x": site.operands[0],
            "y": site.operands[-1],
            "xs": f"[{', '.join(site.operands)}]",
        }

    def render(self, template: str, site: Site) -> str:
        parameters = {
            key: site.parameter(key) for key in self.parameters if f"{{{key}}}" in template
        }
        source = template.format(**self.fields(site), **parameters)
        return source.replace(", )", ")").replace("(, ", "(").replace(", , ", ", ")

    def spell(self, site: Site, spelling: str) -> str:
        """The expression that computes the node on float operands."""
        source = self.render(self.spellings[spelling], site)
        if not spelling.startswith("module"):
            return source
        site.assign_parameters()
        source = site.cast(source) if site.node.parameters else source
        return f"{site.declare(source)}({site.operands[0]})"

    def native(self, site: Site) -> str:
        """The expression on native quantized operands, with the fused ReLU if there is one."""
        return self.spell(site, site.node.spelling)

    def eager(self, site: Site) -> str | None:
        """The expression that eager `convert` turns into the native one, if it can."""
        if self.kernel == "same":
            return self.spell(site, site.node.spelling)
        call = self.spell(site, "module")
        site.fusion.append(site.path)
        if not site.node.relu:
            return call
        site.fusion.append(f"{site.path}_relu")
        return f"{site.declare('nn.ReLU()', '_relu')}({call})"

    def refit(self, node: Node, shapes: Sequence[Shape]) -> Node:
        """Adapt the node to operands that the reducer has cropped."""
        return node

    def without(self, node: Node, argument: str) -> Node:
        """The node with that optional argument left at its default."""
        return node.replace(args={k: v for k, v in node.args.items() if k != argument})

    def smaller_weights(self, node: Node, axis: int, floor: int) -> Iterator[Node]:
        """The node with its quantized weight cut along that axis, smallest first."""
        yield from ()

    def args(self, node: Node) -> dict[str, Any]:
        return {key: node.args.get(key, default) for key, (_, default) in self.arguments.items()}

    def given(self, node: Node) -> dict[str, Any]:
        """The arguments that the node sets, under names that come from the spec alone."""
        return {key: node.args[key] for key in self.arguments if key in node.args}

    def checked_args(self, args: Mapping[str, Any]) -> dict[str, Any]:
        return self._args_model.model_validate(args).model_dump(exclude_unset=True)

    @cached_property
    def _args_model(self) -> type[BaseModel]:
        fields: dict[str, Any] = dict(self.arguments)
        return create_model(self.name, __base__=Frozen, **fields)


def each_axis(value: Any, axes: int) -> tuple[Any, ...]:
    """Undo PyTorch's short form of a per-axis argument."""
    return tuple(value) if isinstance(value, tuple | list) else (value,) * axes


class FloatOp(Op):
    """An op that is drawn only in the flows that put float ops between quantize and dequantize."""

    kernel: Kernel = "none"
    only_in: tuple[str, ...] = IN_FLOAT_FLOWS
