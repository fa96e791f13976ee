#!/usr/bin/env python3
"""Checks whole models against PyTorch fp32 on real data. docs/accuracy.md has the results.

  logits WEIGHTS PHOTO...   timm's ResNet-18 on photographs
  camvid WEIGHTS FOLDER     DeepLabV3+ fine-tuned on CamVid's train, trainannot, val and valannot
  fashion FOLDER            the MobileNet trained from scratch on Fashion-MNIST's IDX files

WEIGHTS is model.safetensors from huggingface.co/timm/resnet18.a1_in1k. For each seed, both sides
start from the same weights and see the same batches. Their dropout masks differ.
"""

import argparse
import gzip
import statistics
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from PIL import Image, ImageOps

from arithmetic import F32, Array
from command import ROOT, CommandError, Plan, dettrain, dettrain_json, network_text, read_plan
from torch_model import Network, channels_first, make_optimizer

VOID = 11  # CamVid's
ARRAYS = ("train", "train_labels", "val", "val_labels")
DATA = "[data]\nshuffle = no\n" + "".join(f"{name} = {name}.npy\n" for name in ARRAYS)


@dataclass
class Task:
    text: str  # of a model file, after DATA
    metric: str
    init: list[str]  # as an override
    draw: Callable[[np.random.Generator], list[Array]]  # ARRAYS, with the batches in order


def network_of(name: str, old: str = "", new: str = "") -> str:
    return network_text(ROOT / f"models/{name}.cfg").replace(old, new)


def imagenet_scaled(images: Array) -> Array:
    return ((images / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]).astype(F32)


def write_model(folder: Path, text: str, arrays: list[Array]) -> Path:
    for name, array in zip(ARRAYS, arrays, strict=True):
        np.save(folder / f"{name}.npy", array)
    (folder / "model.cfg").write_text(DATA + text)
    return folder / "model.cfg"


def initial_network(model: Path, *overrides: str) -> Network:
    dettrain(model, *overrides, "train.steps=0", "--out", model.parent / "initial")
    network = Network(read_plan(model, *overrides))
    network.load_checkpoint(model.parent / "initial/final.safetensors")
    return network


def compare_logits(options: argparse.Namespace, folder: Path) -> bool:
    photos = [ImageOps.fit(Image.open(path).convert("RGB"), (224, 224)) for path in options.photos]
    inputs = imagenet_scaled(np.stack([np.asarray(photo) for photo in photos]))
    labels = np.arange(len(inputs)) % 2
    text = "classes = 1000\n[train]\nsteps = 0\n"
    text += network_of("resnet18_imagenet", "units=10", "units=1000")
    model = write_model(folder, text, [inputs, labels] * 2)
    network = initial_network(model, f"train.init={options.weights}").eval()
    network.load_checkpoint(options.weights)
    checkpoint = folder / "initial/final.safetensors"
    dettrain("predict", checkpoint, folder / "val.npy", "--out", folder / "logits.npy")
    ours = np.load(folder / "logits.npy")
    theirs = network(channels_first(torch.from_numpy(inputs))).detach().numpy()
    errors = np.linalg.norm(ours - theirs, axis=1) / np.linalg.norm(theirs, axis=1)
    for path, error, a, b in zip(options.photos, errors, ours, theirs, strict=True):
        print(
            f"{path.name}: relative L2 error {error:.4%}, top class {a.argmax()} and {b.argmax()}"
        )
    return bool(errors.max() < 0.002)


def camvid(options: argparse.Namespace) -> Task:
    steps, batch, height, width = options.steps or 100, 8, 80, 112

    def read(name: str) -> Array:
        how = Image.Resampling.NEAREST if "annot" in name else Image.Resampling.BILINEAR
        paths = sorted((options.folder / name).glob("*.png"))
        return np.stack([np.asarray(Image.open(p).resize((128, 96), how)) for p in paths])

    images, masks = imagenet_scaled(read("train")), read("trainannot")

    def draw(random: np.random.Generator) -> list[Array]:
        picks = random.integers([len(images), 97 - height, 129 - width, 2], size=(steps * batch, 4))
        crops = [
            np.stack([a[i, y : y + height, x : x + width][:, :: 1 - 2 * f] for i, y, x, f in picks])
            for a in (images, masks)
        ]
        return [*crops, imagenet_scaled(read("val")), read("valannot")]

    text = f"classes = {VOID}\nignore = {VOID}\n[train]\nsteps = {steps}\nbatch = {batch}\n"
    text += "optimizer = adamw\nlr = 0.001\nschedule = cosine\nmetrics = iou\n"
    text += network_of("deeplabv3plus", "filters=2 ", f"filters={VOID} ")
    return Task(text, "iou", [f"train.init={options.weights}"], draw)


def fashion(options: argparse.Namespace) -> Task:
    steps, batch = options.steps or 900, 64

    def read(split: str) -> list[Array]:
        images, labels = (
            np.frombuffer(gzip.decompress((options.folder / name).read_bytes()), np.uint8)
            for name in (f"{split}-images-idx3-ubyte.gz", f"{split}-labels-idx1-ubyte.gz")
        )
        return [images[16:].reshape(-1, 28, 28, 1).astype(F32) / 255, labels[8:].astype(np.int64)]

    def draw(random: np.random.Generator) -> list[Array]:
        images, labels = read("train")
        order = np.resize(random.permutation(len(images)), steps * batch)
        return [images[order], labels[order], *read("t10k")]

    text = f"[train]\nsteps = {steps}\nbatch = {batch}\nlr = 0.005\nschedule = cosine\n"
    return Task(text + "metrics = accuracy\n" + network_of("mobilenet"), "accuracy", [], draw)


def train_in_torch(network: Network, plan: Plan, inputs: Array, labels: Array) -> None:
    optimizer, batch = make_optimizer(network, plan), plan["batch"]
    steps = len(inputs) // batch
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, steps)
    targets = torch.from_numpy(labels).long().unsqueeze(1)
    targets = targets.masked_fill(targets == VOID, -1)
    images = channels_first(torch.from_numpy(inputs))
    for some_images, some_targets in zip(images.split(batch), targets.split(batch), strict=True):
        optimizer.zero_grad()
        network(some_images, some_targets).backward()
        optimizer.step()
        schedule.step()


def score_in_torch(network: Network, metric: str, inputs: Array, labels: Array) -> float:
    with torch.no_grad():
        batches = channels_first(torch.from_numpy(inputs)).split(100)
        predicted = torch.cat([network.eval()(batch).argmax(1) for batch in batches]).numpy()
    predicted, labels = predicted[labels != VOID], labels[labels != VOID]
    if metric == "accuracy":
        return float(np.mean(predicted == labels))
    pairs = [(predicted == c, labels == c) for c in np.union1d(predicted, labels)]
    return statistics.mean(float((a & b).sum() / (a | b).sum()) for a, b in pairs)


def compare_training(task: Task, seeds: list[int], root: Path) -> bool:
    ours, theirs = [], []
    for seed in seeds:
        folder = Path(tempfile.mkdtemp(dir=root))
        arrays = task.draw(np.random.default_rng(seed))
        model, overrides = (
            write_model(folder, task.text, arrays),
            [f"train.seed={seed}", *task.init],
        )
        dettrain(model, *overrides, "--threads", torch.get_num_threads(), "--out", folder / "run")
        ours.append(dettrain_json("eval", folder / "run/final.safetensors")[task.metric])
        torch.manual_seed(seed)
        network = initial_network(model, *overrides)
        train_in_torch(network, read_plan(model, *overrides), arrays[0], arrays[1])
        theirs.append(score_in_torch(network, task.metric, arrays[2], arrays[3]))
        print(f"seed {seed}: {task.metric} {ours[-1]:.4f}, in PyTorch {theirs[-1]:.4f}", flush=True)
    print(f"mean: {statistics.mean(ours):.4f}, in PyTorch {statistics.mean(theirs):.4f}")
    return len(seeds) == 1 or statistics.mean(ours) >= min(theirs)


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    commands = parser.add_subparsers(required=True)
    logits = commands.add_parser("logits")
    logits.add_argument("weights", type=Path)
    logits.add_argument("photos", type=Path, nargs="+")
    logits.set_defaults(task=None)
    for task, paths in ((camvid, ["weights", "folder"]), (fashion, ["folder"])):
        command = commands.add_parser(task.__name__)
        for name in paths:
            command.add_argument(name, type=Path)
        command.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3])
        command.add_argument("--steps", type=int)
        command.set_defaults(task=task)
    options = parser.parse_args()
    try:
        with tempfile.TemporaryDirectory() as folder:
            if options.task is None:
                return int(not compare_logits(options, Path(folder)))
            return int(not compare_training(options.task(options), options.seeds, Path(folder)))
    except (CommandError, OSError) as problem:
        print(problem, file=sys.stderr)
        return 2


if __name__ == "__main__":
    sys.exit(main())
