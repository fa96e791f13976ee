"""The numbers of docs/arithmetic.md in NumPy: scalar functions, float sums and exact products.

It shares no code with dettrain, and accuracy.py checks that the two give the same bits. Arrays are
float32, samples x channels x height x width.
"""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional, grad

Array: TypeAlias = np.ndarray[Any, Any]
F32 = np.float32
WORD = 0xFFFFFFFF
SLOT = 128


def fma(a: Array | float, b: Array | float, c: Array | float) -> Array:
    """a * b + c, rounded once. The float64 sum is rounded to odd, so a second rounding is safe."""
    a, b, c = (np.asarray(x, F32).astype(np.float64) for x in (a, b, c))
    product = a * b
    total = np.asarray(product + c)
    part = total - product
    lost = (product - (total - part)) + (c - part)
    nudge = (lost != 0) & (total.view(np.int64) & 1 == 0)
    return np.where(nudge, np.nextafter(total, np.copysign(np.inf, lost)), total).astype(F32)


def exp(x: Array) -> Array:
    x = np.clip(x, -104, 89)
    k = np.rint(x * F32(float.fromhex("0x1.715476p+0")))
    r = fma(k, float.fromhex("0x1.bd0106p-13"), fma(k, -float.fromhex("0x1.63p-1"), x))
    p = np.asarray(F32(1) / F32(5040))
    for factorial in (720, 120, 24, 6, 2, 1, 1):
        p = fma(p, r, 1 / factorial)
    half = np.floor(k / 2)
    return p * np.ldexp(F32(1), half.astype(int)) * np.ldexp(F32(1), (k - half).astype(int))


def pairwise(terms: Array) -> Array:
    """Sums the last axis: adjacent pairs, level by level, carrying an odd one up."""
    while terms.shape[-1] > 1:
        even = terms.shape[-1] // 2 * 2
        pairs = terms[..., 0:even:2] + terms[..., 1:even:2]
        terms = np.concatenate([pairs, terms[..., even:]], -1)
    return terms[..., 0] + F32(0)


def pixels_of(values: Array) -> Array:
    return values.reshape(*values.shape[:2], -1)


def channel_sums(values: Array) -> Array:
    return pairwise(pairwise(pixels_of(values)).T)


def by_slot(reduce: Callable[..., Array], *tables: Array) -> Array:
    """Reduces each run of 128 along the last axis."""
    starts = range(0, tables[0].shape[-1], SLOT)
    return np.stack([reduce(*(t[..., i : i + SLOT] for t in tables)) for i in starts], -1)


def random_key(seed: int, purpose: str) -> tuple[int, int]:
    digest = hashlib.sha256(f"{seed}/{purpose}".encode()).hexdigest()
    return int(digest[:8], 16), int(digest[8:16], 16)


def philox(key: tuple[int, int], step: int, index: int) -> list[int]:
    words, (low, high) = [index & WORD, index >> 32, step & WORD, step >> 32], key
    for _ in range(10):
        a, b = 0xD2511F53 * words[0], 0xCD9E8D57 * words[2]
        words = [b >> 32 ^ words[1] ^ low, b & WORD, a >> 32 ^ words[3] ^ high, a & WORD]
        low, high = (low + 0x9E3779B9) & WORD, (high + 0xBB67AE85) & WORD
    return words


def dither(seed: int, step: int, layer: str, shape: tuple[int, ...]) -> Array:
    """One number in [0, 1) for each pixel of the batch."""
    key = philox(random_key(seed, "dither"), step, 0)[0] * (random_key(0, layer)[0] | 1) & WORD
    rows = np.arange(shape[0] * shape[2] * shape[3]).reshape(shape[0], 1, *shape[2:])
    return (((rows * 0x9E3779B9 + key) & WORD) >> 8).astype(F32) * F32(2.0**-24)


def usable(ranges: Array) -> Array:
    return np.maximum(ranges, F32(2.0**-100))


def largest(values: Array, kept_axis: int) -> Array:
    others = tuple(axis for axis in range(values.ndim) if axis != kept_axis)
    return usable(np.abs(values).max(others, keepdims=True))


@dataclass
class Operand:
    values: Array
    stated_bounds: Array | None = None  # by sample and channel
    dither: Array | None = None

    def bounds(self) -> Array:
        if self.stated_bounds is None:
            return np.abs(self.values).max((2, 3), keepdims=True)
        return self.stated_bounds


@dataclass
class Convolution:
    """The three products of a convolution, in float64. A deconv swaps the first two."""

    input_shape: tuple[int, ...]
    weight_shape: tuple[int, ...]
    window: dict[str, Any]  # stride, padding and dilation

    def direct(self, inputs: Array, weights: Array) -> Array:
        return functional.conv2d(wide(inputs), wide(weights), **self.window).numpy()

    def transposed(self, outputs: Array, weights: Array) -> Array:
        return grad.conv2d_input(
            self.input_shape, wide(weights), wide(outputs), **self.window
        ).numpy()

    def weights(self, inputs: Array, outputs: Array) -> Array:
        return grad.conv2d_weight(
            wide(inputs), self.weight_shape, wide(outputs), **self.window
        ).numpy()


def wide(values: Array) -> Tensor:
    return torch.from_numpy(values.astype(np.float64))


class ExactProducts:
    """The same three from rounded operands. float64 adds these integers exactly."""

    def __init__(self, convolution: Convolution, bits: int) -> None:
        self.convolution = convolution
        self.limit = F32({8: 127, 14: 8127}[bits])

    def integers(self, values: Array, ranges: Array, offsets: Array | None = None) -> Array:
        multiplier = self.limit / ranges
        if offsets is None:
            return np.rint(np.clip(values * multiplier, -self.limit, self.limit))
        return np.floor(np.clip(fma(values, multiplier, offsets), -self.limit, self.limit))

    def finish(self, sums: Array, columns: Array, rows: Array, bias: Array | float) -> Array:
        step = F32(1) / self.limit
        return fma((sums + 0).astype(F32) * (columns * step), rows * step, bias)

    def with_weights(
        self, data: Operand, weights: Array, transposed: bool, bias: Array | float = 0
    ) -> Array:
        summed, produced = (0, 1) if transposed else (1, 0)
        balance = largest(weights, summed)
        weights = weights * (F32(1) / balance)
        weight_ranges = largest(weights, produced)
        balance = balance.reshape(1, -1, 1, 1)
        sample_ranges = largest(data.bounds() * balance, 0)
        multiply = self.convolution.transposed if transposed else self.convolution.direct
        sums = multiply(
            self.integers(data.values * balance, sample_ranges, data.dither),
            self.integers(weights, weight_ranges),
        )
        return self.finish(sums, weight_ranges.reshape(1, -1, 1, 1), sample_ranges, bias)

    def weight_gradient(self, inputs: Operand, outputs: Operand) -> Array:
        input_ranges, output_ranges = largest(inputs.bounds(), 1), largest(outputs.bounds(), 1)
        sums = self.convolution.weights(
            self.integers(inputs.values, input_ranges, inputs.dither),
            self.integers(outputs.values, output_ranges, outputs.dither),
        )
        return self.finish(sums, output_ranges.reshape(-1, 1, 1, 1), input_ranges, 0)
