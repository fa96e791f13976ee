#!/usr/bin/env python3
"""Times `dettrain predict` and `dettrain eval` beside PyTorch in fp32, on the CPU.

    python tools/benchmark_predict.py models/unet.cfg --images 2000

Both sides do the whole job: read the checkpoint and an array of images, and write the raw outputs
or compute the loss and accuracy. dettrain's time includes starting its process. PyTorch takes the
faster memory format, and starting Python and importing it are timed apart.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch.nn import functional

from command import Plan, dettrain, read_plan
from torch_model import Network, channels_first


def seconds(job: Callable[[], object], repeats: int) -> float:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        job()
        times.append(time.perf_counter() - start)
    return float(np.median(times))


@torch.inference_mode()
def torch_job(plan: Plan, folder: Path, layout: torch.memory_format, command: str) -> None:
    network = Network(plan).eval()
    network.load_checkpoint(folder / "final.safetensors")
    torch.nn.Module.to(network, memory_format=layout)  # type: ignore[call-overload]
    images = channels_first(torch.from_numpy(np.load(folder / "images.npy")))
    outputs = torch.cat(
        [
            network((part / 255).contiguous(memory_format=layout))
            for part in images.split(plan["batch"])
        ]
    )
    if command == "predict":
        np.save(folder / "torch.npy", outputs.movedim(1, -1).contiguous().numpy())
    else:
        labels = torch.from_numpy(np.load(folder / "labels.npy")).long()
        functional.cross_entropy(outputs, labels).item()
        (outputs.max(1).indices == labels).sum().item()


def write_data(plan: Plan, folder: Path, count: int) -> None:
    random = np.random.default_rng(1)
    np.save(folder / "images.npy", random.integers(0, 256, (count, *plan["input"]), np.uint8))
    np.save(folder / "labels.npy", random.integers(0, 2, (count, *plan["label"][:-1]), np.uint8))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("--images", type=int, default=1)
    parser.add_argument("--commands", nargs="+", default=["predict", "eval"])
    arguments = parser.parse_args()
    plan = read_plan(arguments.model)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        brief = ["train.steps=1", "train.metrics=accuracy", "data.samples=8", "data.val_samples=0"]
        dettrain(arguments.model, *brief, "--out", folder)
        write_data(plan, folder, 2 * plan["batch"])
        layout = min(
            (torch.contiguous_format, torch.channels_last),
            key=lambda layout: seconds(partial(torch_job, plan, folder, layout, "predict"), 3),
        )
        write_data(plan, folder, arguments.images)
        images = folder / "images.npy"
        words: dict[str, list[object]] = {
            "predict": [images, "--out", folder / "ours.npy"],
            "eval": [f"data.test={images}", f"data.test_labels={folder / 'labels.npy'}"],
        }
        repeats = 9 if arguments.images < 100 else 1
        for command in arguments.commands:
            theirs = seconds(partial(torch_job, plan, folder, layout, command), repeats)
            job = partial(dettrain, command, folder, *words[command], "--device", "cpu")
            ours = seconds(job, repeats)
            print(
                f"{command} of {arguments.images}: dettrain {ours:.3f} s, PyTorch {theirs:.3f} s, "
                f"{theirs / ours:.2f}x"
            )
        start = partial(subprocess.run, [sys.executable, "-c", "import torch"], check=True)
        print(f"starting PyTorch, not counted above: {seconds(start, 1):.3f} s")
        if "predict" in arguments.commands:
            reference = np.load(folder / "torch.npy")
            gap = np.linalg.norm(np.load(folder / "ours.npy") - reference) / np.linalg.norm(
                reference
            )
            print(f"relative L2 distance between the outputs: {gap:.1e}")


if __name__ == "__main__":
    main()
