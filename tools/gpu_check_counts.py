#!/usr/bin/env python3
"""Counts the launches and bytes of the benchmark's GPU steps, beside a floor. It needs no GPU.

The floor is a step in which everything is fused into the products: each is one launch that reads
two fp32 tensors and writes a third, and one more launch runs Adam. First run
`make build/dettrain-standin`.
"""

import json
import math
import os
import subprocess

from benchmark import GPU_BATCHES
from command import ROOT

ADAM_ACCESSES = 7  # reads a weight, its gradient and two moments, and writes three of them


def print_row(model: str, batch: int) -> None:
    command = [str(ROOT / "build/dettrain-standin"), "plan", str(ROOT / f"models/{model}.cfg")]
    command += [f"train.batch={batch}", "data.samples=2", "data.val_samples=1", "--json", "--quiet"]
    # With no memory the plan takes each product's likeliest engine, and runs nothing.
    plan = json.loads(subprocess.check_output(command, env={**os.environ, "STANDIN_MIB": "1"}))
    sizes = {layer["name"]: math.prod(layer["shape"]) for layer in plan["layers"]}
    sizes["input"] = math.prod(plan["input"])
    launches = plan["launches"]
    fewest_launches, fewest_floats = 1, ADAM_ACCESSES * plan["parameters"]
    for layer in plan["layers"]:
        products = sum(x["layer"] == layer["name"] and x["operations"] > 0 for x in launches)
        data = batch * (sizes[layer["inputs"][0]] + sizes[layer["name"]])
        fewest_launches += products
        fewest_floats += products * (data + layer["parameters"])
    figures = [batch, len(launches), sum(x["stream"] == 0 for x in launches), fewest_launches]
    figures += [sum(x["bytes"] for x in launches) / 1e6, 4 * fewest_floats / 1e6]
    figures += [plan["memory"]["total_bytes"] / 1e6]
    print(f"| `{model}` | " + " | ".join(f"{figure:,.0f}" for figure in figures) + " |")


if __name__ == "__main__":
    print("| Model | Batch | Launches | On the main stream | Floor | MB moved | Floor | MB held |")
    print("|---|" + "--:|" * 7)
    for name, size in GPU_BATCHES.items():
        print_row(name, size)
