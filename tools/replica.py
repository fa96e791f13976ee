"""A U-Net's gradients by the rules of docs/arithmetic.md, bit for bit, in NumPy.

Covers 2-D conv and deconv without groups, batchnorm, relu, maxpool whose windows do not overlap,
concat, and softmax_xent on class indices, at the first step of a run.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import torch
from torch.nn import functional

from arithmetic import (
    F32,
    Array,
    Convolution,
    ExactProducts,
    Operand,
    by_slot,
    channel_sums,
    dither,
    exp,
    fma,
    pairwise,
    pixels_of,
)
from command import Layer, Plan
from torch_model import Site

Backward = Callable[[Operand], list[Operand]]


@dataclass
class Product:
    """One product of the step: `multiply(*operands)` is the true value of `result`."""

    kind: str
    layer: str
    multiply: Callable[[Array, Array], Array]
    operands: tuple[Array, Array]
    result: Array


@dataclass
class Step:
    plan: Plan
    seed: int
    tensors: dict[str, Array]
    gradients: dict[str, Array] = field(default_factory=dict)
    products: list[Product] = field(default_factory=list)


def per_channel(values: Array) -> Array:
    return values.reshape(1, -1, 1, 1)


def conv(step: Step, layer: Layer, x: Array) -> tuple[Array, Backward]:
    name, deconv = layer["name"], layer["op"] == "deconv"
    weights, bias = step.tensors[f"{name}.weight"], step.tensors.get(f"{name}.bias")
    site = Site(layer, [*x.shape[2:], x.shape[1]])
    size, dilation = site.extents("size", 1), site.extents("dilation", 1)
    pad = [0 if deconv else d * (s // 2) for d, s in zip(dilation, size, strict=True)]
    window = {
        "stride": site.extents("stride", size if deconv else 1),
        "padding": site.extents("pad", pad),
        "dilation": dilation,
    }
    output_shape = (len(x), site.channels, *site.lengths)
    true = Convolution(output_shape if deconv else x.shape, weights.shape, window)
    exact = ExactProducts(true, step.plan["bits"])

    def with_weights(kind: str, data: Operand, transposed: bool) -> Array:
        result = exact.with_weights(data, weights, transposed)
        multiply = true.transposed if transposed else true.direct
        step.products.append(Product(kind, name, multiply, (data.values, weights), result))
        return result

    def backward(gradient: Operand) -> list[Operand]:
        if bias is not None:
            step.gradients[f"{name}.bias"] = channel_sums(gradient.values)
        offsets = dither(step.seed, 0, name, output_shape)
        gradient = Operand(gradient.values, gradient.stated_bounds, offsets)
        a, b = (gradient, Operand(x)) if deconv else (Operand(x), gradient)
        result = step.gradients[f"{name}.weight"] = exact.weight_gradient(a, b)
        operands = (a.values, b.values)
        step.products.append(Product("weight gradient", name, true.weights, operands, result))
        if layer["inputs"] == ["input"]:
            return []
        return [Operand(with_weights("input gradient", gradient, not deconv))]

    output = with_weights("forward", Operand(x), deconv)
    if bias is not None:
        output = exact.with_weights(Operand(x), weights, deconv, per_channel(bias))
    return output, backward


def merge_moments(counts: Array, sums: Array, squares: Array) -> Array:
    """Merges the groups along the last axis, up to 128 at a time. Returns the three, stacked."""

    def merge(counts: Array, sums: Array, squares: Array) -> Array:
        count, total = counts.sum(-1), pairwise(sums)
        shift = sums / counts - (total / count)[..., None]
        return np.stack([count, total, pairwise(fma(counts * shift, shift, squares))])

    moments = np.stack([counts, sums, squares])
    while moments.shape[-1] > 1:
        moments = by_slot(merge, *moments)
    return moments[..., 0]


def batch_moments(x: Array) -> Array:
    """Each channel's count, sum and sum of squared deviations."""

    values = pixels_of(x)
    by_sample = merge_moments(np.ones_like(values), values, np.zeros_like(values))
    return merge_moments(*by_sample.swapaxes(1, 2))


def slot_extremes(values: Array) -> list[Array]:
    """Samples x channels x slots x 1, for the minima and for the maxima."""
    rows = pixels_of(values)
    return [
        by_slot(lambda v: v.min(-1), rows)[..., None],
        by_slot(lambda v: v.max(-1), rows)[..., None],
    ]


def batchnorm(step: Step, layer: Layer, x: Array) -> tuple[Array, Backward]:
    name = layer["name"]
    count, total, squares = (per_channel(moment) for moment in batch_moments(x))
    mean = total / count
    inverse_deviation = F32(1) / np.sqrt(squares / count + F32(layer["options"].get("eps", 1e-5)))
    scale = per_channel(step.tensors[f"{name}.weight"]) * inverse_deviation

    def backward(gradient: Operand) -> list[Operand]:
        for_bias = per_channel(channel_sums(gradient.values))
        for_weight = per_channel(channel_sums(gradient.values * (x - mean))) * inverse_deviation
        step.gradients[f"{name}.bias"] = for_bias.ravel()
        step.gradients[f"{name}.weight"] = for_weight.ravel()
        offset, tilt = for_bias / count, for_weight / count * inverse_deviation

        def passed_back(g: Array, inputs: Array) -> Array:
            return fma(mean - inputs, tilt, g - offset) * scale

        corners = [
            passed_back(g, inputs)
            for g in slot_extremes(gradient.values)
            for inputs in slot_extremes(x)
        ]
        bounds = np.abs(np.concatenate(corners, 3)).max((2, 3), keepdims=True)
        return [Operand(passed_back(gradient.values, x), bounds)]

    return fma(x - mean, scale, per_channel(step.tensors[f"{name}.bias"])), backward


def relu(_step: Step, _layer: Layer, x: Array) -> tuple[Array, Backward]:
    return np.where(x > 0, x, 0), lambda gradient: [Operand(np.where(x > 0, gradient.values, 0))]


def maxpool(_step: Step, layer: Layer, x: Array) -> tuple[Array, Backward]:
    size = int(layer["options"]["size"])
    output, winners = functional.max_pool2d_with_indices(torch.from_numpy(x), [size, size])

    def backward(gradient: Operand) -> list[Operand]:
        values = torch.from_numpy(gradient.values)
        spread = functional.max_unpool2d(values, winners, [size, size], output_size=x.shape[2:])
        return [Operand(spread.numpy())]

    return output.numpy(), backward


def concat(_step: Step, _layer: Layer, *parts: Array) -> tuple[Array, Backward]:
    cuts = np.cumsum([part.shape[1] for part in parts[:-1]])
    return np.concatenate(parts, 1), lambda g: [Operand(v) for v in np.split(g.values, cuts, 1)]


def softmax_xent(
    _step: Step, _layer: Layer, logits: Array, labels: Array
) -> tuple[Array, Backward]:
    """Its value is left out: no gradient depends on it."""
    powers = exp(logits - logits.max(1, keepdims=True))
    probabilities = powers / np.cumsum(powers, 1)[:, -1:]
    targets = (labels == per_channel(np.arange(logits.shape[1]))).astype(F32)
    gradient = (probabilities - targets) * (F32(1) / F32(labels.size))
    return np.zeros(()), lambda _: [Operand(gradient)]


OPS: dict[str, Callable[..., tuple[Array, Backward]]] = {"deconv": conv} | {
    op.__name__: op for op in (conv, batchnorm, relu, maxpool, concat, softmax_xent)
}


def run_step(step: Step, inputs: Array, labels: Array) -> None:
    """Fills the step's gradients and products."""
    values, tape = {"input": inputs, "label": labels}, []
    for layer in step.plan["layers"]:
        sources = [values[name] for name in layer["inputs"]]
        values[layer["name"]], backward = OPS[layer["op"]](step, layer, *sources)
        tape.append((layer, backward))
    gradients = {tape[-1][0]["name"]: Operand(np.ones(()))}
    for layer, backward in reversed(tape):
        parts = backward(gradients.pop(layer["name"]))
        for name, part in zip(layer["inputs"], parts, strict=False):
            earlier = gradients.get(name)
            gradients[name] = Operand(earlier.values + part.values) if earlier else part
