#!/usr/bin/env python3
"""Times whole training steps of dettrain and PyTorch side by side.

Each PyTorch row is the fastest of eager and torch.compile, contiguous and channels-last, with a
fused optimizer, and in a CUDA graph on a GPU. The winners and dettrain then take turns for several
rounds, and the table gives the median round. A row's memory and time to the first step are the
lowest of its configurations. Run this with a Python that has PyTorch.
"""

import argparse
import json
import math
import os
import select
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from command import ROOT, CommandError, Plan, dettrain_json, read_plan

GPU_BATCHES = {"unet": 32, "unet64": 16, "resnet18": 512, "cnn": 128, "mlp": 128}
COSTS = ("first_step_seconds", "peak_memory_bytes", "device_memory_bytes")

KEEP_FREED_MEMORY = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(1 << 40)}
AVX2_ONLY = {
    "ATEN_CPU_CAPABILITY": "avx2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "OPENBLAS_CORETYPE": "Haswell",
}

Figures = dict[str, Any]


@dataclass
class Peer:
    """A row of the table."""

    name: str
    bf16: bool = False
    deterministic: bool = False
    environment: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Configuration:
    compiled: bool
    channels_last: bool

    def __str__(self) -> str:
        layout = "channels-last" if self.channels_last else "contiguous"
        return f"{'compiled' if self.compiled else 'eager'}, {layout}"


class WorkerError(Exception):
    pass


class Worker:
    """A running benchmark_worker.py."""

    def __init__(self, environment: dict[str, str]) -> None:
        self.log = tempfile.TemporaryFile("w+")  # noqa: SIM115 (closed by stop)
        self.figures: Figures = {}
        self.process = subprocess.Popen(
            [sys.executable, Path(__file__).with_name("benchmark_worker.py")],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self.log,
            text=True,
            env=environment,
            start_new_session=True,  # so that stop reaches its compilers too
        )

    def ask(self, request: object, deadline: float = math.inf) -> Figures:
        assert self.process.stdin and self.process.stdout
        with suppress(BrokenPipeError):
            print(json.dumps(request), file=self.process.stdin, flush=True)
        wait = None if deadline == math.inf else max(deadline - time.monotonic(), 0)
        if not select.select([self.process.stdout], [], [], wait)[0]:
            raise WorkerError("out of time")
        answer = self.process.stdout.readline()
        if not answer:
            status = self.process.wait()
            self.log.seek(0)
            lines = self.log.read().strip().splitlines() or [f"ended with status {status}"]
            raise WorkerError(next((s for s in reversed(lines) if "Error" in s), lines[-1]))
        self.figures |= json.loads(answer)
        return dict(self.figures)

    def stop(self) -> None:
        if self.process.poll() is None:
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
        self.log.close()


def peers_for(options: argparse.Namespace) -> list[Peer]:
    """The first is the one that the others are extras to."""
    if options.device == "cuda":
        repeatable = {"CUBLAS_WORKSPACE_CONFIG": ":4096:8"}
        return [Peer("deterministic TF32", False, True, repeatable), Peer("bf16", bf16=True)]
    peers = [Peer("fp32")]
    if not options.quick:
        peers.append(Peer("fp32, glibc keeps memory", environment=KEEP_FREED_MEMORY))
        if not options.avx2:
            peers.append(Peer("bf16", bf16=True))
    return peers


class Comparison:
    """One model's measurements."""

    def __init__(self, model: Path, options: argparse.Namespace, stack: ExitStack) -> None:
        self.model, self.options, self.stack = model, options, stack
        self.overrides: list[str] = options.overrides
        batch_given = any(pair.startswith("train.batch=") for pair in self.overrides)
        if options.device == "cuda" and model.stem in GPU_BATCHES and not batch_given:
            self.overrides = [f"train.batch={GPU_BATCHES[model.stem]}", *self.overrides]
        self.plan: Plan = read_plan(model, *self.overrides)
        self.winners: dict[str, Worker] = {}
        self.tried: dict[str, list[Figures]] = {}
        self.skipped: list[str] = []

    def time_dettrain(self, *overrides: str) -> Figures:
        options = self.options
        flags = ["--device", options.device, "--threads", options.threads]
        flags += ["--seconds", options.seconds, *(["--isa", "avx2"] if options.avx2 else [])]
        return dettrain_json("bench", self.model, *self.overrides, *overrides, *flags)

    def try_configuration(self, peer: Peer, configuration: Configuration, deadline: float) -> None:
        """Keeps its process running if it is the peer's fastest so far."""
        options, started = self.options, time.monotonic()
        environment = {k: v for k, v in os.environ.items() if not k.startswith("OPENBLAS_")}
        environment |= {"OMP_NUM_THREADS": str(options.threads)} | peer.environment
        worker = Worker(environment | (AVX2_ONLY if options.avx2 else {}))
        self.stack.callback(worker.stop)
        job = {"plan": self.plan, "device": options.device, "threads": options.threads}
        try:
            worker.ask(job | asdict(peer) | asdict(configuration), deadline)
            worker.figures["first_step_seconds"] = time.monotonic() - started
            worker.figures["configuration"] = str(configuration)
            figures = worker.ask(options.seconds, deadline)
        except WorkerError as error:
            self.skipped.append(f"{peer.name}, {configuration}: {error}")
            worker.stop()
            return
        self.tried.setdefault(peer.name, []).append(figures)
        best = self.winners.setdefault(peer.name, worker)
        if best is not worker:
            faster = figures["ms_per_step"] < best.figures["ms_per_step"]
            self.winners[peer.name] = worker if faster else best
            (best if faster else worker).stop()

    def find_winners(self, deadline: float) -> None:
        layouts = [True, False] if len(self.plan["input"]) == 3 else [False]
        for compiled in [False] if self.options.quick else [False, True]:
            for peer in peers_for(self.options):
                for channels_last in layouts:
                    # However short the time, one comparison is made.
                    limit = deadline if self.winners else math.inf
                    self.try_configuration(peer, Configuration(compiled, channels_last), limit)
        if not self.winners:
            raise WorkerError(f"PyTorch could not run it: {self.skipped[0]}")

    def run(self, deadline: float) -> Figures:
        options = self.options
        own = self.time_dettrain()  # fails early, and warms the caches
        turns = 1 + len(options.bits) + len(peers_for(options))
        kept_for_rounds = min(
            options.rounds * turns * (options.seconds + own["first_step_seconds"]),
            (deadline - time.monotonic()) / 3,
        )
        self.find_winners(deadline - kept_for_rounds)
        ours: list[Figures] = []
        theirs: dict[str, list[float]] = {name: [] for name in self.winners}
        by_bits: dict[int, list[float]] = {bits: [] for bits in options.bits}
        while not ours or (len(ours) < options.rounds and time.monotonic() < deadline):
            ours.append(self.time_dettrain())
            for bits, times in by_bits.items():
                times.append(self.time_dettrain(f"train.bits={bits}")["ms_per_step"])
            for name, worker in self.winners.items():
                theirs[name].append(worker.ask(options.seconds)["ms_per_step"])
        own = {key: statistics.median(r[key] for r in ours) for key in ("ms_per_step", *COSTS)}
        return {
            "model": self.model.stem,
            "batch": self.plan["batch"],
            "rounds": len(ours),
            "dettrain": own,
            "ms_by_bits": {bits: statistics.median(times) for bits, times in by_bits.items()},
            "pytorch": {name: self.summary(name, theirs[name], own) for name in theirs},
            "skipped": self.skipped,
        }

    def summary(self, peer: str, times: list[float], own: Figures) -> Figures:
        tried, median = self.tried[peer], statistics.median(times)
        return {
            **self.winners[peer].figures,
            **{key: min(figures[key] for figures in tried) for key in COSTS},
            "ms_per_step": median,
            "speedup": median / own["ms_per_step"],
            "tried": {figures["configuration"]: figures["ms_per_step"] for figures in tried},
        }


def print_rows(result: Figures, on_gpu: bool) -> None:
    if "error" in result:
        print(f"{result['model']}: failed: {result['error']}\n", flush=True)
        return
    title = f"{result['model']}, batch {result['batch']}"
    device_title = f"{'GPU MB':>9}" if on_gpu else ""
    print(f"{title:36}{'ms/step':>9}{'ratio':>8}{'1st step':>10}{'peak MB':>9}{device_title}")
    rows = {f"PyTorch {name}": figures for name, figures in result["pytorch"].items()}
    for name, row in ({"dettrain": result["dettrain"]} | rows).items():
        device = f"{row['device_memory_bytes'] / 1e6:9.0f}" if on_gpu else ""
        line = (
            f"  {name:34}{row['ms_per_step']:9.2f}{row.get('speedup', 1):7.2f}x"
            f"{row['first_step_seconds']:8.2f} s{row['peak_memory_bytes'] / 1e6:9.0f}{device}"
            f"  {row.get('configuration', '')}"
        )
        print(line.rstrip())
    for bits, ms in result["ms_by_bits"].items():
        print(f"  {f'dettrain, bits = {bits}':34}{ms:9.2f}")
    for reason in result["skipped"]:
        print(f"  not timed: {reason}")
    print(flush=True)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("words", nargs="*", metavar="MODEL.cfg|section.key=value", help="default: five models")
    add("--device", choices=["cpu", "cuda"], default="cpu")
    add("--threads", type=int, default=len(os.sched_getaffinity(0)))
    add("--avx2", action="store_true", help="limit both sides to AVX2")
    add("--bits", type=int, action="append", default=[], help="also time dettrain with these")
    add("--quick", action="store_true", help="no torch.compile; on a CPU, plain fp32 only")
    add("--seconds", type=float, help="length of a turn (default 2, or 0.7 with --quick)")
    add("--rounds", type=int, help="default 5, or 3 with --quick")
    add("--budget", type=float, default=math.inf, help="seconds to aim for, by skipping variants")
    add("--json", action="store_true")
    options = parser.parse_intermixed_args()
    options.seconds = options.seconds or (0.7 if options.quick else 2)
    options.rounds = options.rounds or (3 if options.quick else 5)
    models = [word for word in options.words if "=" not in word or Path(word).is_file()]
    options.overrides = [word for word in options.words if word not in models]
    options.models = [Path(m) for m in models] or [ROOT / f"models/{m}.cfg" for m in GPU_BATCHES]
    return options


def main() -> int:
    options = parse_options()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))  # unwinds, which stops the workers
    end = time.monotonic() + options.budget
    results = []
    for done, model in enumerate(options.models):
        now = time.monotonic()
        try:
            with ExitStack() as stack:
                deadline = now + (end - now) / (len(options.models) - done)
                results.append(Comparison(model, options, stack).run(deadline))
        except (CommandError, WorkerError) as error:
            results.append({"model": model.stem, "error": str(error)})
        if not options.json:
            print_rows(results[-1], options.device == "cuda")
    if options.json:
        setting = {key: getattr(options, key) for key in ("device", "threads", "avx2", "quick")}
        print(json.dumps(setting | {"models": results}, indent=2))
    return int(any("error" in result for result in results))


if __name__ == "__main__":
    sys.exit(main())
