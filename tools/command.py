"""Runs the dettrain command for the comparison scripts. Needs only the standard library."""

import json
import os
import re
import subprocess
from pathlib import Path
from typing import Any, TypedDict

ROOT = Path(__file__).resolve().parent.parent
DETTRAIN = Path(os.environ.get("DETTRAIN", ROOT / "dettrain"))


class Layer(TypedDict):
    name: str
    op: str
    inputs: list[str]
    options: dict[str, str]  # those that differ from their defaults
    shape: list[int]  # of one sample, channels last


class Plan(TypedDict):
    batch: int
    bits: int
    train: dict[str, str]
    input: list[int]
    label: list[int]
    layers: list[Layer]


class CommandError(Exception):
    pass


def dettrain(*arguments: object) -> str:
    """The command's standard output."""
    if not DETTRAIN.is_file():
        raise CommandError(f"{DETTRAIN} is missing: run make, or set DETTRAIN to the program")
    command = [str(argument) for argument in (DETTRAIN.absolute(), *arguments)]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        raise CommandError(done.stderr.strip() or f"dettrain ended with status {done.returncode}")
    return done.stdout


def dettrain_json(*arguments: object) -> dict[str, Any]:
    result: dict[str, Any] = json.loads(dettrain(*arguments, "--json"))
    return result


def read_plan(model: Path | str, *overrides: str) -> Plan:
    plan: Plan = json.loads(dettrain("plan", model, *overrides, "--json"))
    return plan


def network_text(model: Path) -> str:
    """A model file without its [data] and [train] sections."""
    sections = re.split(r"(?m)^(?=\s*\[)", model.read_text())
    return "".join(s for s in sections if not re.match(r"\s*\[\s*(data|train)\s*\]", s))
