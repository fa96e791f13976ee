#!/usr/bin/env python3
"""Times single ops beside PyTorch's, forwards plus backwards, at a small and a large size.

Ours is the sum of the layer's launches in `dettrain bench --profile`. PyTorch's is the faster of
its two memory layouts, in fp32. Each is the best of two medians.
The status is 1 if an op is slower than PyTorch's.
"""

import argparse
import ctypes
import os
import statistics
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from command import Plan, dettrain_json, read_plan
from torch_model import Network, channels_first

INDICES = 1000
ROUNDS = 2
SECONDS = 0.01
M_TRIM_THRESHOLD, M_MMAP_MAX = -1, -4

Sizes = tuple[tuple[int, ...], tuple[int, ...]]
MAPS: Sizes = ((8, 16, 16, 32), (16, 64, 64, 64))
COARSE_MAPS: Sizes = ((8, 8, 8, 32), (16, 32, 32, 64))
LOGITS: Sizes = ((8, 32, 32, 2), (8, 128, 128, 12))
ROWS: Sizes = ((128, 10), (512, 1000))
SEQUENCES: Sizes = ((8, 64, 32), (64, 512, 128))


@dataclass
class Case:
    """In the text, y is the op, x a trained layer of the size given, and C its channels."""

    name: str
    text: str
    sizes: Sizes = MAPS
    labels: str = ""  # for a loss: "classes", "probabilities" or "numbers"
    indexed: bool = False  # the input holds indices, and x is their embedding


CASES = [
    Case("depthwise 3", "y = conv x filters=C groups=C size=3 bias=no"),
    Case("depthwise 3, stride 2", "y = conv x filters=C groups=C size=3 stride=2 bias=no"),
    Case("avgpool 2", "y = avgpool x size=2"),
    Case("avgpool 3, stride 1", "y = avgpool x size=3 stride=1 pad=1"),
    Case("globalpool", "y = globalpool x keep=yes"),
    Case("upsample nearest", "y = upsample x scale=2", COARSE_MAPS),
    Case("upsample bilinear", "y = upsample x scale=2 mode=bilinear", COARSE_MAPS),
    Case("groupnorm", "y = groupnorm x groups=8"),
    Case("dropout", "y = dropout x rate=0.3"),
    *(Case(name, f"y = {name} x") for name in ("leaky_relu", "gelu", "silu", "sigmoid", "tanh")),
    Case("softmax, pixels", "y = softmax x", LOGITS),
    Case("softmax, rows", "y = softmax x", ROWS),
    Case("mul", "other = tanh x\ny = mul x other"),
    Case("mul by channel", "other = globalpool x keep=yes\ny = mul x other"),
    Case("mul by pixel", "other = conv x filters=1 size=1\ny = mul x other"),
    Case("embedding", f"y = embedding input count={INDICES} units=C", SEQUENCES, indexed=True),
    Case("segment_sum", f"y = segment_sum x input segments={INDICES}", SEQUENCES, indexed=True),
    Case("softmax_xent, pixels", "y = softmax_xent x label", LOGITS, "classes"),
    Case("softmax_xent, rows", "y = softmax_xent x label smoothing=0.1", ROWS, "classes"),
    Case("sigmoid_xent", "y = sigmoid_xent x label", LOGITS, "probabilities"),
    Case("dice_loss", "y = dice_loss x label", LOGITS, "classes"),
    Case("mse", "y = mse x label", LOGITS, "numbers"),
]


def write_model(case: Case, size: tuple[int, ...], model: Path) -> dict[str, Tensor]:
    """Returns its one batch."""
    random = np.random.default_rng(0)
    batch, *lengths, channels = size
    inputs = random.standard_normal((batch, *lengths, 2), np.float32)
    first = "conv filters=C size=1" if lengths else "dense units=C"
    if case.indexed:
        inputs = random.integers(INDICES, size=(batch, *lengths, 1)).astype(np.float32)
        first = f"embedding count={INDICES} units=C"
    labels = (
        random.integers(channels, size=(batch, *lengths, 1))
        if case.labels == "classes"
        else random.random(size if case.labels else (batch, 3), np.float32)
    )
    np.savez(model.with_name("data.npz"), x=inputs, y=labels)
    text = f"x = {first}\n{case.text}" if " x" in case.text else case.text
    if not case.labels:
        text += "\nglobalpool" * bool(lengths) + "\nout = dense units=3\nmse out label"
    classes = f"classes = {channels}" if case.labels == "classes" else ""
    model.write_text(
        f"[data]\ntrain = data.npz\n{classes}\n[train]\nbatch = {batch}\nsteps = 1\nlr = 1e-6\n"
        f"[model]\n{text.replace('=C', f'={channels}')}\n"
    )
    arrays = {"input": inputs, "label": labels}
    return {name: channels_first(torch.from_numpy(array)) for name, array in arrays.items()}


def torch_ms(plan: Plan, given: dict[str, Tensor], channels_last: bool) -> float:
    network = Network(plan)
    operation, sources = network.operation_of("y")
    shapes = {layer["name"]: layer["shape"] for layer in plan["layers"]}

    def arranged(tensor: Tensor) -> Tensor:
        if channels_last:
            return channels_first(tensor.movedim(1, -1).contiguous())
        return tensor.contiguous()

    inputs = [
        arranged(given[name])
        if name in given
        else arranged(channels_first(torch.randn(plan["batch"], *shapes[name]))).requires_grad_()
        for name in sources
    ]
    wanted = [tensor for tensor in inputs if tensor.requires_grad]
    wanted += [weight for name, weight in network.named_parameters() if name.startswith("y.")]
    gradient = torch.ones_like(operation(*inputs))
    times: list[float] = []
    while len(times) < 5 or sum(times) < SECONDS:
        start = time.perf_counter()
        torch.autograd.grad(operation(*inputs), wanted, gradient)
        times.append(time.perf_counter() - start)
    return statistics.median(times) * 1000


def wait_for_torch_to_rest() -> None:
    """Its threads spin for a while after their last op, on the cores that ours are about to use."""
    for _ in range(500):
        before = time.process_time()
        time.sleep(SECONDS)
        if time.process_time() - before < SECONDS / 10:
            return
    sys.exit("PyTorch's threads never stop spinning: unset OMP_WAIT_POLICY and GOMP_SPINCOUNT")


def our_ms(model: Path, threads: int) -> float:
    wait_for_torch_to_rest()
    options = ("--profile", "--seconds=0.01", "--device=cpu", f"--threads={threads}")
    launches = dettrain_json("bench", model, *options)["profile"]
    return float(sum(launch["ms"] for launch in launches if launch["layer"] == "y"))


def is_no_slower(case: Case, threads: int) -> bool:
    cells, slower = [], False
    for size in case.sizes:
        ours = theirs = float("inf")
        with tempfile.TemporaryDirectory() as folder:
            model = Path(folder, "model.cfg")
            given, plan = write_model(case, size, model), read_plan(model)
            for _ in range(ROUNDS):
                ours = min(ours, our_ms(model, threads))
                theirs = min(theirs, *(torch_ms(plan, given, last) for last in (False, True)))
        cells.append(f"{ours:.3f} | {theirs:.3f}")
        slower |= ours > theirs
    print(f"| {case.name} | {' | '.join(cells)} |{' slower' * slower}", flush=True)
    return not slower


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ops", nargs="*", help="the starts of the names to time; all by default")
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    arguments = parser.parse_args()
    cases = [case for case in CASES if case.name.startswith(tuple(arguments.ops) or "")]
    if not cases:
        parser.error(f"no op has such a name; there are {'; '.join(case.name for case in CASES)}")
    torch.set_num_threads(arguments.threads)
    # PyTorch at its best: glibc keeps freed memory, so its tensors cause no page faults.
    ctypes.CDLL(None).mallopt(M_TRIM_THRESHOLD, 2**31 - 1)
    ctypes.CDLL(None).mallopt(M_MMAP_MAX, 0)
    print("| Op | Small | PyTorch | Large | PyTorch |\n|---|---|---|---|---|")
    return int(sum(not is_no_slower(case, arguments.threads) for case in cases) > 0)


if __name__ == "__main__":
    sys.exit(main())
