"""The network of a dettrain model file, in PyTorch.

    network = Network(read_plan("models/unet.cfg"))
    network.load_checkpoint("runs/unet-1/final.safetensors")
    logits = network.eval()(images)

Tensors are channels first here, as PyTorch has them. Labels keep their channel axis, and class
indices are int64, with -1 for an ignored label.
"""

from collections.abc import Callable
from functools import partial, reduce
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional

from command import Layer, Plan
from torch_losses import LOSSES, make_loss

Operation = Callable[..., Tensor]


class Site:
    """A layer's options and shapes."""

    def __init__(self, layer: Layer, input_shape: list[int]) -> None:
        self.options = layer["options"]
        self.input_channels = input_shape[-1]
        self.lengths = layer["shape"][:-1]
        self.channels = layer["shape"][-1] if layer["shape"] else 0
        self.axes = len(input_shape) - 1

    def number(self, key: str, default: float) -> float:
        return float(self.options.get(key, default))

    def flag(self, key: str, default: bool) -> bool:
        return self.options[key] == "yes" if key in self.options else default

    def extents(self, key: str, default: int | list[int]) -> list[int]:
        if key not in self.options:
            return default if isinstance(default, list) else [default] * self.axes
        values = [int(value) for value in self.options[key].split("x")]
        return values * (self.axes // len(values))

    def module(self, family: str, *arguments: object, **options: object) -> nn.Module:
        """PyTorch's 1-D or 2-D module of that family."""
        module: nn.Module = getattr(nn, f"{family}{max(self.axes, 1)}d")(*arguments, **options)
        return module


def pad_same(module: nn.Conv1d | nn.Conv2d, inputs: tuple[Tensor]) -> Tensor:
    """PyTorch's own padding="same" refuses strides."""
    pads: list[int] = []
    for i, length in enumerate(inputs[0].shape[2:]):
        span = module.dilation[i] * (module.kernel_size[i] - 1) + 1
        total = max(span - (length - 1) % module.stride[i] - 1, 0)
        pads = [total // 2, total - total // 2, *pads]
    return functional.pad(inputs[0], pads)


def conv(site: Site) -> Operation:
    size, stride, dilation = (site.extents(key, 1) for key in ("size", "stride", "dilation"))
    same, strided = site.options.get("pad") == "same", max(stride) > 1
    centred = [d * (s // 2) for d, s in zip(dilation, size, strict=True)]
    pad = (0 if strided else "same") if same else site.extents("pad", centred)
    groups, bias = int(site.number("groups", 1)), site.flag("bias", True)
    module = site.module(
        "Conv", site.input_channels, site.channels, size, stride, pad, dilation, groups, bias
    )
    if same and strided:
        module.register_forward_pre_hook(pad_same)
    return module


def deconv(site: Site) -> Operation:
    size = site.extents("size", 1)
    return site.module(
        "ConvTranspose",
        site.input_channels,
        site.channels,
        size,
        stride=site.extents("stride", size),
        padding=site.extents("pad", 0),
        dilation=site.extents("dilation", 1),
        groups=int(site.number("groups", 1)),
        bias=site.flag("bias", True),
    )


def pool(site: Site, family: str, **options: object) -> Operation:
    size = site.extents("size", 1)
    return site.module(
        family, size, site.extents("stride", size), site.extents("pad", 0), **options
    )


def globalpool(site: Site) -> Operation:
    axes, keep = tuple(range(2, 2 + site.axes)), site.flag("keep", False)
    return lambda x: x.mean(axes, keep)


def upsample(site: Site) -> Operation:
    mode, corners, scale = "nearest", None, site.extents("scale", 1)
    if site.options.get("mode") == "bilinear":
        mode, corners = (
            "bilinear" if site.axes == 2 else "linear",
            site.flag("align_corners", False),
        )

    def resize(x: Tensor, like: Tensor | None = None) -> Tensor:
        scaled = [length * factor for length, factor in zip(x.shape[2:], scale, strict=True)]
        return functional.interpolate(
            x, scaled if like is None else like.shape[2:], None, mode, corners
        )

    return resize


def batchnorm(site: Site) -> Operation:
    return site.module(
        "BatchNorm", site.channels, site.number("eps", 1e-5), site.number("momentum", 0.1)
    )


def mul(a: Tensor, b: Tensor) -> Tensor:
    """Features repeat over the pixels of the other factor."""
    axes = max(a.dim(), b.dim())
    return torch.mul(*(x.reshape(*x.shape, *[1] * (axes - x.dim())) for x in (a, b)))


class Embedding(nn.Embedding):
    def forward(self, indices: Tensor) -> Tensor:
        positions = indices if indices.dim() == 2 else indices[:, 0]
        return super().forward(positions.long()).movedim(-1, 1)


def segment_sum(values: Tensor, indices: Tensor, segments: int) -> Tensor:
    """Ignored labels go to a spare segment."""
    values = values.flatten(2)
    positions = (indices if indices.dim() == 2 else indices[:, -1]).long().flatten(1)
    positions = (positions % (segments + 1)).unsqueeze(1).expand_as(values)
    return values.new_zeros(*values.shape[:2], segments + 1).scatter_add(2, positions, values)[
        ..., :-1
    ]


OPS: dict[str, Callable[[Site], Operation]] = {
    "conv": conv,
    "deconv": deconv,
    "dense": lambda site: nn.Linear(site.input_channels, site.channels, site.flag("bias", True)),
    "flatten": lambda _: nn.Flatten(),
    "maxpool": lambda site: pool(site, "MaxPool"),
    "avgpool": lambda site: pool(site, "AvgPool", count_include_pad=site.flag("count_pad", True)),
    "globalpool": globalpool,
    "upsample": upsample,
    "dropout": lambda site: nn.Dropout(site.number("rate", 0.5)),
    "batchnorm": batchnorm,
    "groupnorm": lambda site: nn.GroupNorm(
        int(site.options["groups"]), site.channels, site.number("eps", 1e-5)
    ),
    "embedding": lambda site: Embedding(int(site.options["count"]), site.channels),
    "segment_sum": lambda site: partial(segment_sum, segments=site.lengths[0]),
    "relu": lambda _: nn.ReLU(),
    "leaky_relu": lambda site: nn.LeakyReLU(site.number("slope", 0.01)),
    "gelu": lambda _: nn.GELU(),
    "silu": lambda _: nn.SiLU(),
    "sigmoid": lambda _: nn.Sigmoid(),
    "tanh": lambda _: nn.Tanh(),
    "softmax": lambda _: nn.Softmax(1),
    "scale": lambda site: partial(torch.mul, other=site.number("by", 1)),
    "mul": lambda _: mul,
    "add": lambda _: lambda *inputs: reduce(torch.add, inputs),
    "concat": lambda _: lambda *inputs: torch.cat(inputs, 1),
}


def overwrites_safely(layer: Layer, layers: list[Layer]) -> bool:
    """Whether the layer alone reads its input, as where people write ReLU(inplace=True)."""
    source = layer["inputs"][0]
    readers = sum(other["inputs"].count(source) for other in layers)
    ops = {other["name"]: other["op"] for other in layers}
    return readers == 1 and ops.get(source) in ("conv", "deconv", "dense", "batchnorm", "add")


class Network(nn.Module):
    """Its state_dict has a checkpoint's names, and batch norm's unused num_batches_tracked."""

    def __init__(self, plan: Plan) -> None:
        super().__init__()
        layers = plan["layers"]
        shapes = {"input": plan["input"], "label": plan["label"]}
        self._steps: list[tuple[str, Operation, list[str]]] = []
        for layer in layers:
            site = Site(layer, shapes[layer["inputs"][0]] or [0])
            shapes[layer["name"]] = layer["shape"]
            op = layer["op"]
            operation = make_loss(layer, layers) if op in LOSSES else OPS[op](site)
            if isinstance(operation, nn.ReLU):
                operation.inplace = overwrites_safely(layer, layers)
            if isinstance(operation, nn.Module):
                self._attach(layer["name"], operation)
            like = [layer["options"]["like"]] if "like" in layer["options"] else []
            self._steps.append((layer["name"], operation, layer["inputs"] + like))
        self._last_reader = {source: name for name, _, inputs in self._steps for source in inputs}
        self._output = next(layer for layer in layers if layer["op"] in LOSSES)["inputs"][0]

    def _attach(self, name: str, module: nn.Module) -> None:
        # add_module would refuse names such as "double" and "train", which are methods too.
        *path, leaf = name.split(".")
        parent: nn.Module = self
        for part in path:
            child = parent._modules.setdefault(part, nn.Module())
            assert child is not None
            parent = child
        earlier = parent._modules.get(leaf)
        if earlier is not None:
            module._modules.update(earlier._modules)
        parent._modules[leaf] = module

    def operation_of(self, layer: str) -> tuple[Operation, list[str]]:
        """A layer alone, and the names of its arguments."""
        return next((step[1], step[2]) for step in self._steps if step[0] == layer)

    def forward(self, inputs: Tensor, labels: Tensor | None = None) -> Tensor:
        """The loss if there are labels, and otherwise the model's output."""
        values = {"input": inputs, "label": labels}
        wanted = self._output if labels is None else self._steps[-1][0]
        result = inputs
        for name, operation, sources in self._steps:
            result = values[name] = operation(*[values[source] for source in sources])
            if name == wanted:
                break
            for source in sources:
                if self._last_reader[source] == name:
                    values[source] = None
        return result

    def load_checkpoint(self, path: Path | str) -> None:
        from safetensors.torch import load_file  # the benchmark runs without this package

        tensors = load_file(path)
        self.load_state_dict({k: v for k, v in tensors.items() if not k.startswith("optimizer.")})


def make_optimizer(network: Network, plan: Plan) -> torch.optim.Optimizer:
    """The model file's optimizer, fused, at its peak learning rate."""
    train = plan["train"]
    rate, decay = float(train.get("lr", 1e-3)), float(train.get("weight_decay", 0))
    weights = list(network.parameters())
    if train.get("optimizer") == "sgd":
        momentum = float(train.get("momentum", 0))
        return torch.optim.SGD(weights, rate, momentum, weight_decay=decay, fused=True)
    adam = torch.optim.AdamW if train.get("optimizer") == "adamw" else torch.optim.Adam
    betas = float(train.get("beta1", 0.9)), float(train.get("beta2", 0.999))
    epsilon = float(train.get("eps", 1e-8))
    return adam(weights, rate, betas, epsilon, decay, fused=True, capturable=weights[0].is_cuda)


def channels_first(batch: Tensor) -> Tensor:
    """From dettrain's layout for arrays."""
    return batch.movedim(-1, 1)
