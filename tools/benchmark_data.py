"""Times the data layer on files that it writes to a temporary folder.

loading   `dettrain plan`, which reads, checks and digests every sample, beside Pillow and NumPy
scaling   time and peak memory of the same, at one and ten times the size
steps     `dettrain bench` on files with augmentation, beside generated data
"""

import argparse
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from command import DETTRAIN, ROOT, dettrain, dettrain_json

RANDOM = np.random.default_rng(1)
MODEL = (
    "[train]\nsteps=1\nbatch=1\n[model]\nflatten\nout = dense units=10\nsoftmax_xent out label\n"
)


@dataclass
class Files:
    settings: list[str]
    load_in_python: Callable[[], object]


def pictures(count: int, *shape: int) -> NDArray[np.uint8]:
    """Noisy ramps, which compress about as photographs do."""
    ramp = np.linspace(0, 200, shape[0]).astype(np.uint8).reshape(-1, *[1] * (len(shape) - 1))
    return RANDOM.integers(0, 24, (count, *shape), dtype=np.uint8) + ramp


def class_folders(suffix: str, shape: tuple[int, ...], folder: Path, count: int) -> Files:
    for label in range(10):
        (folder / str(label)).mkdir()
        for index, picture in enumerate(pictures(count // 10, *shape)):
            Image.fromarray(picture).save(folder / str(label) / f"{index}.{suffix}")

    def load() -> object:
        images = [np.asarray(Image.open(path)) for path in sorted(folder.glob("*/*"))]
        return np.stack(images).astype(np.float32) / 255

    return Files([f"data.train={folder}"], load)


def array(dtype: type, folder: Path, count: int) -> Files:
    inputs, labels = folder / "x.npy", folder / "y.npy"
    np.save(inputs, pictures(count, 28, 28, 1).astype(dtype))
    np.save(labels, np.arange(count) % 10)
    settings = [f"data.train={inputs}", f"data.train_labels={labels}"]

    def load() -> object:
        values = np.load(inputs)
        ready = values.astype(np.float32) / 255 if dtype is np.uint8 else np.isfinite(values).all()
        return values, ready, np.load(labels)

    return Files(settings, load)


def table(style: str, folder: Path, count: int) -> Files:
    path = folder / "t.csv"
    rows = np.column_stack([np.arange(1000) % 10, RANDOM.uniform(0, 255, (1000, 100))])
    np.savetxt(path, rows, fmt=["%d"] + [style] * 100, delimiter=",")
    path.write_bytes(path.read_bytes() * (count // 1000))
    settings = [f"data.train={path}", "data.label=1"]
    return Files(settings, lambda: np.loadtxt(path, delimiter=",", dtype=np.float32))


KINDS: dict[str, tuple[Callable[[Path, int], Files], int]] = {
    "PNG 32x32x3": (partial(class_folders, "png", (32, 32, 3)), 5000),
    "JPEG 32x32x3": (partial(class_folders, "jpg", (32, 32, 3)), 5000),
    "TIFF 256x256": (partial(class_folders, "tif", (256, 256)), 1000),
    "PNG 512x512": (partial(class_folders, "png", (512, 512)), 50),
    "npy uint8 28x28": (partial(array, np.uint8), 60000),
    "npy float32 28x28": (partial(array, np.float32), 60000),
    "CSV 100 decimals": (partial(table, "%.6f"), 50000),
    "CSV 100 integers": (partial(table, "%d"), 50000),
}


def plan_command(folder: Path, files: Files) -> list[str]:
    (folder / ".model.cfg").write_text(MODEL)
    return ["plan", str(folder / ".model.cfg"), *files.settings, "--device", "cpu", "--quiet"]


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def loading(name: str) -> None:
    write, count = KINDS[name]
    with tempfile.TemporaryDirectory() as folder:
        files = write(Path(folder), count)
        load = partial(dettrain, *plan_command(Path(folder), files))
        ours, theirs = np.median(
            [(seconds(load), seconds(files.load_in_python)) for _ in range(3)], axis=0
        )
    print(
        f"{name:18} {count:6} samples {ours:6.3f} s, Python {theirs:6.3f} s {theirs / ours:4.1f}x"
    )


def scaling(name: str) -> None:
    write, usual = KINDS[name]
    for count in (usual, 10 * usual):
        with tempfile.TemporaryDirectory() as folder:
            command = plan_command(Path(folder), write(Path(folder), count))
            # A child of this process would count this process's memory as its own.
            timed = ["time", "-f", "%e s (%U s in user code), %M kB", str(DETTRAIN), *command]
            done = subprocess.run(timed, capture_output=True, text=True, check=True)
        print(f"{name:18} {count:6} samples {done.stderr.strip()}")


def files_for(model: str, folder: Path) -> list[str]:
    if not model.startswith("unet"):
        shape = (32, 32, 3) if model == "resnet18" else (28, 28)
        return [*class_folders("png", shape, folder, 5000).settings, "data.flip=h", "data.shift=2"]
    side, channels = (256, (3,)) if model == "unet64" else (128, ())
    for index, picture in enumerate(pictures(30, 512, 512, *channels)):
        Image.fromarray(picture).save(folder / f"{index}.png")
        mask = (picture.reshape(512, 512, -1)[..., 0] > 100).astype(np.uint8)
        Image.fromarray(mask).save(folder / f"{index}_mask.png")
    settings = [f"train={folder}", f"train_labels={folder}", f"crop={side}", "flip=hv", "rot90=yes"]
    return [f"data.{setting}" for setting in settings]


def steps(model: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        files = ["data.generate=", "data.size=", *files_for(model, Path(folder))]
        runs = [[], files, [*files, "data.rotate=15", "data.zoom=0.1"]]
        bench = partial(
            dettrain_json, "bench", ROOT / "models" / f"{model}.cfg", "--quiet", "--seconds", 1
        )
        times = [[bench(*run)["ms_per_step"] for run in runs] for _ in range(5)]
    generated, flipped, warped = (statistics.median(column) for column in zip(*times, strict=True))
    print(
        f"{model}: {generated:.2f} ms generated; from files {generated / flipped:.1%} of that "
        f"speed, and {generated / warped:.1%} with rotate and zoom"
    )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("what", choices=["loading", "scaling", "steps"])
    parser.add_argument("names", nargs="*", help=f"models, or among: {', '.join(KINDS)}")
    arguments = parser.parse_args()
    job = {"loading": loading, "scaling": scaling, "steps": steps}[arguments.what]
    for name in arguments.names or (["unet", "cnn", "mlp"] if job is steps else KINDS):
        job(name)


if __name__ == "__main__":
    main()
