#!/usr/bin/env python3
"""Checks every op against PyTorch float64, through small models with seeded shapes and options.

dettrain takes one SGD step of each model at bits = 21. Its loss, gradients and running statistics
must be within 1e-4 of PyTorch's (relative L2). Dropout is left out, since the masks differ.
"""

import argparse
import csv
import random
import re
import sys
import tempfile
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file

from arithmetic import Array
from command import CommandError, dettrain, read_plan
from torch_model import Network, channels_first

TOLERANCE = 1e-4

# After the first step, the momentum buffer is the gradient.
HEADER = """[data]
train = inputs.npy
train_labels = labels.npy
shuffle = no
{data}
[train]
seed = {seed}
batch = 3
steps = 1
bits = 21
optimizer = sgd
momentum = 0.5
[model]
"""

# A seed picks one of each {a|b}. Lines are joined by semicolons, and follow a trained layer `x`.
LAYERS = [
    "conv filters={6|18} size={1|2|3|5} stride={1|2|3} dilation={1|2} groups={1|2|6}",
    "conv filters=5 size={2|3|4} stride={1|2|3} pad={same|0|2} bias={yes|no}",
    "deconv filters={4|10} size={2|3|4} stride={1|2|3} pad={0|1} groups={1|2}",
    "maxpool size={2|3} stride={1|2} pad={0|1}",
    "avgpool size={2|3} stride={1|2} pad={0|1} count_pad={yes|no}",
    "upsample scale={2|3} {mode=nearest|mode=bilinear|mode=bilinear align_corners=yes}",
    "maxpool size={2|3}; upsample like=x mode={nearest|bilinear}",
    "batchnorm momentum={0.1|0.3} eps={1e-5|0.01}; relu",
    "groupnorm groups={1|2|6}",
    "leaky_relu slope={0.01|0.2}",
    "gelu",
    "silu",
    "sigmoid",
    "tanh",
    "softmax",
    "a = scale by={0.17|-2}; b = tanh; {add|concat} x a b",
    "{globalpool|globalpool keep=yes|conv filters=1 size=1}; gate = sigmoid; mul x gate",
]
LOSSES = [
    "softmax_xent y label {smoothing=0|smoothing=0.1} {weight=2|class_weights=1,0.5,3}",
    "sigmoid_xent y label",
    "dice_loss y label smooth={1|0.01}",
    "a = {softmax_xent|sigmoid_xent} y label; b = dice_loss y label weight=0.5; add a b",
    "mse y label",
]
INDEXED = [
    "embedding count=9 units={1|7}",
    "e = embedding count=9 units=4; segment_sum e input segments={9|12}",
]
HEAD = "; flatten; y = dense units=3; softmax_xent y label"
CASES = [
    *(f"x = conv filters=6 size=3; {lines}{HEAD}" for lines in LAYERS),
    *(f"y = conv filters=3 size=3; {lines}" for lines in LOSSES),
    *(lines + HEAD for lines in INDEXED),
]


def write_case(folder: Path, lines: str, seed: int) -> tuple[Path, torch.Tensor, torch.Tensor]:
    """Signals for even seeds, and images for odd ones."""
    draws = np.random.default_rng(seed)
    shape = (3, *draws.integers(7, 20, 1 + seed % 2))
    inputs = draws.normal(size=(*shape, 2)).astype(np.float32)
    if "embedding" in lines:
        inputs = draws.integers(9, size=(*shape, 1)).astype(np.float32)
    data = "classes = 3"
    labels: Array
    if "mse" in lines:
        labels, data = draws.normal(size=(*shape, 3)).astype(np.float32), ""
    elif "flatten" in lines:
        labels = draws.permutation(3)[:, None]
    else:
        labels, data = draws.integers(-1, 3, (*shape, 1)), data + "\nignore = -1"
    np.save(folder / "inputs.npy", inputs)
    np.save(folder / "labels.npy", labels)
    model = folder / "case.cfg"
    model.write_text(HEADER.format(data=data, seed=seed) + lines.replace("; ", "\n"))
    inputs_tensor, labels_tensor = (channels_first(torch.from_numpy(a)) for a in (inputs, labels))
    return model, inputs_tensor.double(), labels_tensor.double() if not data else labels_tensor


def worst_error(folder: Path, lines: str, seed: int) -> float:
    model, inputs, labels = write_case(folder, lines, seed)
    dettrain(model, "train.steps=0", "--out", folder / "before")
    dettrain(model, "--out", folder / "after")
    network = Network(read_plan(model))
    network.load_checkpoint(folder / "before/final.safetensors")
    loss = network.double()(inputs, labels)
    loss.backward()

    after = load_file(folder / "after/final.safetensors")
    (row,) = csv.DictReader((folder / "after/metrics.csv").read_text().splitlines())
    errors = [abs(float(row["train_loss"]) / loss.item() - 1)]
    true = {k: v.grad for k, v in network.named_parameters() if v.grad is not None}
    # A bias before a norm has no gradient, so errors are taken against at least a typical size.
    typical = max(float(gradient.norm()) for gradient in true.values()) / 100
    true = {f"optimizer.{name}.momentum_buffer": gradient for name, gradient in true.items()}
    true |= {name: value for name, value in network.named_buffers() if name in after}
    errors += [
        float((after[k] - v).norm()) / max(float(v.norm()), typical) for k, v in true.items()
    ]
    return float(np.max(errors))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=8, help="for each model")
    seeds, failures, worst = parser.parse_args().seeds, 0, 0.0
    for seed, case in enumerate(case for case in CASES for _ in range(seeds)):
        choose = random.Random(seed).choice
        lines = "".join(choose(part.split("|")) for part in re.split("[{}]", case))
        try:
            with tempfile.TemporaryDirectory() as folder:
                error = worst_error(Path(folder), lines, seed)
            worst = max(worst, error)
            problem = "" if error < TOLERANCE else f"error {error:.1e}"
        except CommandError as refusal:
            problem = str(refusal)
        if problem:
            failures += 1
            print(f"seed {seed}: {lines}: {problem}")
    print(f"{len(CASES) * seeds} models, {failures} failed; the worst error is {worst:.1e}")
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
