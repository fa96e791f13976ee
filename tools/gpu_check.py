#!/usr/bin/env python3
"""Builds dettrain on a GPU machine, compares the GPU with the CPU, and times it beside PyTorch.

It goes on past a failure, stops within its budget, and ends with one table. The logs and the raw
timings go to $OUT, or else to build/gpu-check. Run it with a Python that has PyTorch.
"""

import argparse
import filecmp
import json
import os
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from benchmark import GPU_BATCHES
from command import ROOT

BUNDLE = ROOT / "build/gpu-bundle.tar.gz"
CORES = len(os.sched_getaffinity(0))
FUSED_TILES = ["128x64", "64x64", "128x32", "128x16", "64x16"]
ENGINES = ["plain", "cublas", "cudnn", *(f"fused_{tile}" for tile in FUSED_TILES)]
SHORT = ["train.steps=3", "data.samples=64", "data.val_samples=4"]
TINY = ["train.steps=2", "train.batch=2", "data.samples=4", "data.val_samples=1", "data.size=16x16"]

# The speed that dettrain aims for, against PyTorch's deterministic mode.
MEAN_SPEEDUP, MEMORY_RATIO, FIRST_STEP_SECONDS = 2.0, 0.6, 3.0


@dataclass
class Row:
    name: str
    verdict: str  # "pass", "FAIL", "MISS" for a target of speed or memory, or "note"
    detail: str


class StepError(Exception):
    pass


class Check:
    def __init__(self, options: argparse.Namespace, scratch: Path) -> None:
        self.rehearsal: bool = options.rehearse
        self.scratch = scratch
        self.deadline = time.monotonic()
        self.out = Path(os.environ.get("OUT", ROOT / "build/gpu-check"))
        self.out.mkdir(parents=True, exist_ok=True)
        self.log = (self.out / "log.txt").open("w", buffering=1)
        self.program = ROOT / ("build/dettrain-standin" if self.rehearsal else "dettrain")
        self.tests = ROOT / ("build/run-tests" if self.rehearsal else "build/run-gpu-tests")
        self.peer = "fp32" if self.rehearsal else "deterministic TF32"
        self.timings: dict[str, Any] = {}
        # cuBLAS and cuDNN may be there only inside PyTorch's packages.
        packaged = [str(lib) for folder in sys.path for lib in Path(folder).glob("nvidia/*/lib")]
        folders = [*os.environ.get("LD_LIBRARY_PATH", "").split(":"), *packaged]
        self.environment = {
            **os.environ,
            "LD_LIBRARY_PATH": ":".join(filter(None, folders)),
            "PATH": os.environ["PATH"] + ":/usr/local/cuda/bin",
            "XDG_CACHE_HOME": str(scratch / "busy-cache"),
        }

    def run(self, *words: object, **variables: str) -> tuple[str, str]:
        """Returns standard output and standard error."""
        command, started = [str(word) for word in words], time.monotonic()
        if started >= self.deadline:
            raise StepError("out of time before it started")
        with subprocess.Popen(
            command,
            cwd=ROOT,
            env={**self.environment, **variables},
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            errors="replace",
            start_new_session=True,
        ) as process:
            with suppress(subprocess.TimeoutExpired):
                process.communicate(timeout=self.deadline - started)
            late = process.poll() is None
            if late:
                os.killpg(process.pid, signal.SIGTERM)  # lets the benchmark stop its workers
                time.sleep(1)
                os.killpg(process.pid, signal.SIGKILL)
            out, err = process.communicate()
        seconds = time.monotonic() - started
        self.log.write(f"$ {variables or ''} {' '.join(command)}\n{out}{err}")
        self.log.write(f"[status {process.returncode} after {seconds:.1f} s]\n\n")
        if late or process.returncode:
            lines = (err or out).strip().splitlines() or [f"status {process.returncode}"]
            raise StepError(f"out of time after {seconds:.0f} s" if late else lines[-1])
        return out, err

    def machine(self) -> tuple[str, str]:
        gpus, _ = self.run("nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader")
        return "note", f"{gpus.splitlines()[0]}; {CORES} cores"

    def build(self) -> tuple[str, str]:
        settings = []
        if BUNDLE.is_file():
            folder = BUNDLE.parent / "gpu-bundle"
            folder.mkdir(exist_ok=True)
            self.run("tar", "-xzf", BUNDLE, "-C", folder)
            settings = [f"PKG_CONFIG={folder / 'pkg-config'}"]
        targets = [path.relative_to(ROOT) for path in (self.program, self.tests)]
        self.run("make", "-s", "-k", f"-j{CORES}", *settings, "dettrain", *targets, MAKEFLAGS="")
        return "pass", f"with the {'bundled' if settings else 'installed'} libraries"

    def suite(self, path: Path) -> tuple[str, str]:
        return "pass", self.run(self.tests, CK_RUN_SUITE=str(path))[0].strip()

    def train(
        self, model: str, words: list[str], device: str, **variables: str
    ) -> tuple[Path, str]:
        folder = Path(tempfile.mkdtemp(dir=self.scratch)) / "run"
        flags = ["--device", device, "--threads", max(CORES // 4, 1), "--quiet", "--out", folder]
        words = [*words, *TINY] if self.rehearsal else words
        return folder, self.run(self.program, f"models/{model}.cfg", *words, *flags, **variables)[1]

    def same_bytes(self, model: str, words: list[str], engine: str = "") -> tuple[str, str]:
        on_gpu, messages = self.train(model, words, "cuda", DETTRAIN_ENGINE=engine)
        on_cpu, _ = self.train(model, words, "cpu")
        for name in ("trace.txt", "final.safetensors", "metrics.csv"):
            if not filecmp.cmp(on_cpu / name, on_gpu / name, shallow=False):
                return "FAIL", f"{name} differs"
        # A library may be dropped without harm, but one of our own kernels only for a bug.
        dropped = [line for line in messages.splitlines() if "not using" in line]
        ours = [line for line in dropped if "not using cu" not in line]
        if dropped:
            return "FAIL" if ours else "note", f"same bytes; {(ours or dropped)[0]}"
        return "pass", "same bytes as the CPU"

    def sanitize(self, tool: str) -> tuple[str, str]:
        sanitizer = ["compute-sanitizer", "--tool", tool, "--error-exitcode", 1]
        flags = ["--device", "cuda", "--quiet", "--out", self.scratch / tool]
        out, _ = self.run(*sanitizer, self.program, "models/unet.cfg", *TINY, *flags)
        return "pass", out.strip().splitlines()[-1].strip("= ")

    def comparisons(self) -> dict[str, Callable[[], tuple[str, str]]]:
        """The most telling first, in case time runs out."""
        jobs = {"unet.cfg, the whole run": partial(self.same_bytes, "unet", [])}
        for path in sorted([*ROOT.glob("tests/cuda/*.c"), *ROOT.glob("tests/ops/*.c")]):
            if "TEST(" in path.read_text():
                suite = path.relative_to(ROOT)
                jobs[str(suite)] = partial(self.suite, suite)
        for model, batch in GPU_BATCHES.items():
            words = [*SHORT, f"train.batch={batch}"]
            jobs[f"{model}.cfg, batch {batch}"] = partial(self.same_bytes, model, words)
        for tool in ("memcheck", "racecheck", "synccheck"):
            jobs[f"compute-sanitizer {tool}"] = partial(self.sanitize, tool)
        for engine in ENGINES:
            jobs[f"unet.cfg on {engine}"] = partial(self.same_bytes, "unet", SHORT, engine)
        for bits in (8, 21):
            words = [*SHORT, f"train.bits={bits}"]
            jobs[f"unet.cfg with {bits} bits"] = partial(self.same_bytes, "unet", words)
        return dict(jobs)

    def benchmark(self, model: str) -> tuple[str, str]:
        # The choices made while other processes shared the GPU are not to be timed.
        variables = {"XDG_CACHE_HOME": str(self.scratch / "quiet-cache")}
        words = [f"models/{model}.cfg", f"train.batch={GPU_BATCHES[model]}"]
        words += [*TINY, "--device", "cpu"] if self.rehearsal else ["--device", "cuda"]
        words += ["--seconds", "0.3", "--json"]
        own = json.loads(self.run(ROOT / "dettrain", "bench", *words, "--profile", **variables)[0])
        self.timings[model] = {"profile": own}
        budget = ["--budget", 0.75 * (self.deadline - time.monotonic()), "--rounds", 3]
        try:
            out, _ = self.run(sys.executable, "tools/benchmark.py", *words, *budget, **variables)
        except StepError as error:
            return "FAIL", f"{own['ms_per_step']:.3f} ms, but no comparison: {error}"
        result = json.loads(out)["models"][0]
        self.timings[model] |= result
        ours, peer = result["dettrain"], result["pytorch"][self.peer]
        memory = ours["device_memory_bytes"] / max(peer["device_memory_bytes"], 1)
        start = ours["first_step_seconds"]
        met = peer["speedup"] >= 1 and memory <= MEMORY_RATIO and start <= FIRST_STEP_SECONDS
        ratios = [f"{row['speedup']:.2f}x {name}" for name, row in result["pytorch"].items()]
        skipped = f"; {len(result['skipped'])} variants not timed" if result["skipped"] else ""
        return "pass" if met else "MISS", (
            f"{ours['ms_per_step']:.3f} ms: {', '.join(ratios)}; memory {memory:.2f}x; "
            f"first step {start:.1f} s{skipped}"
        )

    def mean_speedup(self) -> tuple[str, str]:
        peers = [t["pytorch"][self.peer] for t in self.timings.values() if "pytorch" in t]
        if len(peers) < len(GPU_BATCHES):
            raise StepError(f"only {len(peers)} of {len(GPU_BATCHES)} models were timed")
        mean = statistics.geometric_mean(peer["speedup"] for peer in peers)
        return "pass" if mean >= MEAN_SPEEDUP else "MISS", f"{mean:.2f}x"


def attempt(name: str, step: Callable[[], tuple[str, str]]) -> Row:
    try:
        row = Row(name, *step())
    except (StepError, OSError, LookupError, ValueError) as error:
        row = Row(name, "FAIL", str(error))
    print(f"{row.verdict} {name}", file=sys.stderr, flush=True)
    return row


def all_rows(check: Check, budget: float) -> list[Row]:
    end = time.monotonic() + budget
    check.deadline = end - 0.6 * budget
    rows = [attempt("machine", check.machine), attempt("build", check.build)]
    check.deadline = time.monotonic() + 0.35 * (end - time.monotonic())
    jobs = check.comparisons()
    with ThreadPoolExecutor(max(CORES // 2, 1)) as pool:
        rows += pool.map(attempt, jobs, jobs.values())
    for done, model in enumerate(GPU_BATCHES):
        now = time.monotonic()
        check.deadline = now + (end - now) / (len(GPU_BATCHES) - done)
        rows.append(attempt(f"{model} beside PyTorch", partial(check.benchmark, model)))
    return [*rows, attempt("geometric mean", check.mean_speedup)]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--budget", type=float, default=465, help="seconds for everything")
    parser.add_argument("--rehearse", action="store_true", help="try this script without a GPU")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        check = Check(options, Path(scratch))
        rows = all_rows(check, options.budget)
    width = max(len(row.name) for row in rows)
    table = "".join(f"{row.name:{width}}  {row.verdict}  {row.detail[:200]}\n" for row in rows)
    if options.rehearse:
        table = "A REHEARSAL on the CPU and the host stand-ins: no row is a GPU result.\n" + table
    (check.out / "table.txt").write_text(table)
    (check.out / "timings.json").write_text(json.dumps(check.timings, indent=1))
    print(f"\n{table}\nThe log and the timings of every launch are in {check.out}")
    return int(any(row.verdict == "FAIL" for row in rows))


if __name__ == "__main__":
    sys.exit(main())
