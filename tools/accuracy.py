#!/usr/bin/env python3
"""Measures the rounding error of a trained U-Net's gradients, beside bf16's.

dettrain takes one SGD step from the checkpoint, on eight random crops. That step is compared with
PyTorch's in float64. replica.py then repeats it, which shows each product's operands; its figures
count only if it ends with the bits that dettrain did. Exits with 1 if they differ, or if dettrain
is not clearly more accurate than bf16.
"""

import argparse
import statistics
import sys
import tempfile
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from safetensors.numpy import load_file

from arithmetic import F32, Array
from command import ROOT, CommandError, Plan, dettrain, network_text, read_plan
from replica import Product, Step, run_step
from torch_model import Network

# After the first step, the momentum buffer is the gradient.
ONE_STEP = """
[data]
train = inputs.npy
train_labels = labels.npy
shuffle = no
[train]
seed = {seed}
bits = {bits}
batch = 8
steps = 1
optimizer = sgd
lr = 1
momentum = 0.5
"""


def draw_crops(options: argparse.Namespace) -> tuple[Array, Array]:
    """Channels last, from 8-bit images and the masks of the same names."""
    random, size = np.random.default_rng(options.seed), options.crop
    paths, inputs, masks = sorted(options.images.glob("*.png")), [], []
    if not paths:
        raise CommandError(f"{options.images} holds no PNG images")
    for index in random.integers(len(paths), size=8):
        image = np.atleast_3d(np.asarray(Image.open(paths[index])))
        mask = np.asarray(Image.open(options.masks / paths[index].name))
        top, left = (random.integers(length - size + 1) for length in mask.shape)
        inputs.append(image[top : top + size, left : left + size].astype(F32) / 255)
        masks.append(mask[top : top + size, left : left + size, None])
    return np.stack(inputs), np.searchsorted(np.unique(masks), masks)


def dettrain_step(
    options: argparse.Namespace, inputs: Array, labels: Array
) -> tuple[Plan, dict[str, Array]]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        np.save(folder / "inputs.npy", inputs)
        np.save(folder / "labels.npy", labels[..., 0])
        model = folder / "step.cfg"
        model.write_text(ONE_STEP.format(**vars(options)) + network_text(options.model))
        dettrain(model, f"train.init={options.checkpoint}", "--out", folder / "run")
        return read_plan(model), load_file(folder / "run/final.safetensors")


def torch_gradients(
    network: Network, inputs: Array, labels: Array, precision: torch.dtype
) -> dict[str, Array]:
    storage = torch.float64 if precision == torch.float64 else torch.float32
    network.to(storage).zero_grad()
    with torch.autocast("cpu", enabled=precision == torch.bfloat16):
        loss = network(torch.from_numpy(inputs).to(storage), torch.from_numpy(labels))
    loss.backward()
    return {
        k: np.array(v.grad.numpy()) for k, v in network.named_parameters() if v.grad is not None
    }


def error(value: Array, true: Array) -> float:
    """Relative L2."""
    return float(np.linalg.norm(value.astype(np.float64) - true) / np.linalg.norm(true))


def bf16_error(product: Product, true: Array) -> float:
    """From rounding the operands alone. Autocast rounds the result too, which adds to this."""
    operands = (torch.from_numpy(x).bfloat16().float().numpy() for x in product.operands)
    return error(product.multiply(*operands), true)


def report_products(products: list[Product]) -> bool:
    print(f"{'Relative L2 error, median (worst) layer':42}{'dettrain':22}bf16")
    passed = True
    for kind in ("forward", "input gradient", "weight gradient"):
        ours, theirs = [], []
        for product in (product for product in products if product.kind == kind):
            true = product.multiply(*product.operands)
            ours.append(error(product.result, true))
            theirs.append(bf16_error(product, true))
        cells = [
            f"{statistics.median(errors):.1e} ({max(errors):.1e})" for errors in (ours, theirs)
        ]
        print(f"  {kind:40}{cells[0]:22}{cells[1]}")
        passed &= statistics.median(ours) < statistics.median(theirs) / 2
        passed &= max(ours) <= max(theirs)
    return passed


def report_step(true: dict[str, Array], updates: dict[str, dict[str, Array]]) -> bool:
    def joined(tensors: dict[str, Array]) -> Array:
        return np.concatenate([tensors[name].ravel() for name in true])

    print("Relative L2 error of one whole SGD step")
    errors = {name: error(joined(update), joined(true)) for name, update in updates.items()}
    for name, value in errors.items():
        print(f"  {name:40}{value:.1e}")
    return errors["dettrain"] < errors["PyTorch bf16 autocast"]


def compare(options: argparse.Namespace) -> bool:
    inputs, labels = draw_crops(options)
    plan, after = dettrain_step(options, inputs, labels)
    inputs, labels = (np.ascontiguousarray(np.moveaxis(x, -1, 1)) for x in (inputs, labels))
    before = load_file(options.checkpoint)
    step = Step(plan, options.seed, before)
    run_step(step, inputs, labels)
    different = [
        name
        for name, gradient in step.gradients.items()
        if gradient.tobytes() != after[f"optimizer.{name}.momentum_buffer"].tobytes()
        or (before[name] - gradient).tobytes() != after[name].tobytes()
    ]
    if different:
        print(f"NumPy and dettrain differ in {len(different)} tensors, first in {different[0]}")
        return False
    print(f"NumPy gives dettrain's bits for all {len(step.gradients)} gradients and updates")

    network = Network(plan)
    network.load_checkpoint(options.checkpoint)
    true = torch_gradients(network, inputs, labels, torch.float64)
    updates = {
        "dettrain": {name: before[name] - after[name].astype(np.float64) for name in true},
        "PyTorch fp32": torch_gradients(network, inputs, labels, torch.float32),
        "PyTorch bf16 autocast": torch_gradients(network, inputs, labels, torch.bfloat16),
    }
    return report_products(step.products) & report_step(true, updates)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("checkpoint", "images", "masks"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--model", type=Path, default=ROOT / "models/unet.cfg")
    parser.add_argument("--crop", type=int, default=64)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--bits", type=int, choices=[8, 14], default=14)
    try:
        return int(not compare(parser.parse_args()))
    except (CommandError, OSError) as problem:
        print(problem, file=sys.stderr)
        return 2


if __name__ == "__main__":
    sys.exit(main())
