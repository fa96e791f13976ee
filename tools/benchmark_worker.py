"""One PyTorch configuration for benchmark.py, in its own process so that its memory is its own.

Reads a JSON job from standard input and answers after the first step. Each further line is a
number of seconds to train for, and is answered with the timing.
"""

import json
import os
import statistics
import sys
import time
from collections.abc import Callable
from itertools import cycle
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from command import Plan
from torch_losses import LOSSES
from torch_model import Network, channels_first, make_optimizer

Step = Callable[[], object]


def configure(job: dict[str, Any]) -> None:
    torch.manual_seed(0)
    torch.set_num_threads(job["threads"])
    if job["device"] == "cuda":
        torch.set_float32_matmul_precision("high")  # TF32, which convolutions use already
        torch.use_deterministic_algorithms(job["deterministic"])
        torch.utils.deterministic.fill_uninitialized_memory = False  # type: ignore[attr-defined]
        torch.backends.cudnn.benchmark = not job["deterministic"]


def random_inputs(plan: Plan, channels_last: bool) -> Tensor:
    inputs = channels_first(torch.rand(plan["batch"], *plan["input"]))
    layout = torch.channels_last if channels_last else torch.contiguous_format
    return inputs.clone(memory_format=layout)


def random_labels(plan: Plan) -> Tensor:
    loss = next(layer for layer in plan["layers"] if layer["op"] in LOSSES)
    outputs = next(layer for layer in plan["layers"] if layer["name"] == loss["inputs"][0])
    shape, classes = (plan["batch"], *plan["label"]), outputs["shape"][-1]
    labels = torch.rand(shape) if shape[-1] == classes else torch.randint(classes, shape)
    return channels_first(labels).contiguous()


def as_cuda_graph(step: Step) -> Step:
    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        for _ in range(3):
            step()
    torch.cuda.current_stream().wait_stream(side)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        step()
    replay: Step = graph.replay
    return replay


def make_step(job: dict[str, Any]) -> Step:
    plan, device = job["plan"], job["device"]
    network = Network(plan).to(device)
    if job["channels_last"]:
        network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    optimizer = make_optimizer(network, plan)
    forward = torch.compile(network) if job["compiled"] else network
    # Batches wait ready on the device. The two periods differ, so labels cannot be memorised:
    # vanishing gradients would slow PyTorch down with subnormal numbers.
    all_inputs = cycle([random_inputs(plan, job["channels_last"]).to(device) for _ in range(2)])
    all_labels = cycle([random_labels(plan).to(device) for _ in range(5)])
    inputs, labels = next(all_inputs).clone(), next(all_labels).clone()

    def train() -> None:
        optimizer.zero_grad()
        with torch.autocast(device, torch.bfloat16, enabled=job["bf16"], cache_enabled=False):
            loss = forward(inputs, labels)
        loss.backward()
        optimizer.step()

    run = as_cuda_graph(train) if device == "cuda" else train

    def step() -> None:
        inputs.copy_(next(all_inputs))
        labels.copy_(next(all_labels))
        run()

    return step


def time_steps(step: Step, count: int, on_gpu: bool) -> float:
    """Milliseconds per step."""
    start = time.perf_counter()
    for _ in range(count):
        step()
    if on_gpu:
        torch.cuda.synchronize()
    return (time.perf_counter() - start) * 1000 / count


def peak_memory_bytes() -> int:
    # getrusage would include the parent's peak.
    return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) * 1024


def main() -> None:
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # whatever a library prints must not pass for an answer
    job = json.loads(sys.stdin.readline())
    on_gpu = job["device"] == "cuda"
    configure(job)
    step = make_step(job)
    time_steps(step, 1, on_gpu)
    print(json.dumps({"version": torch.__version__}), file=answers, flush=True)
    for line in sys.stdin:
        end = time.perf_counter() + float(line)
        times: list[float] = []
        while len(times) < 2 or time.perf_counter() < end:
            times.append(time_steps(step, 5 if on_gpu else 1, on_gpu))
        answer = {
            "ms_per_step": statistics.median(times),
            "peak_memory_bytes": peak_memory_bytes(),
            "device_memory_bytes": torch.cuda.max_memory_reserved() if on_gpu else 0,
        }
        print(json.dumps(answer), file=answers, flush=True)


if __name__ == "__main__":
    main()
