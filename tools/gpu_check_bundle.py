#!/usr/bin/env python3
"""Packs the headers and libraries that the build needs, for a GPU machine that is offline.

`make gpu-bundle` runs this on Debian or Ubuntu. The C library and the compiler's own files are
left out, so the other machine needs a glibc at least as new as this one's.
"""

import argparse
import io
import re
import shlex
import subprocess
import sys
import tarfile
from pathlib import Path

LIMIT_BYTES = 40_000_000
BASE_PACKAGES = re.compile(r"libc6|linux-libc|libgcc|libstdc\+\+|libclang")

# Stands in for pkg-config, and gives the same answer for every package.
PKG_CONFIG = """#!/bin/sh
here=$(cd "$(dirname "$0")" && pwd)
case $1 in
--cflags) echo {includes} ;;
--libs) echo "-L$here/lib" "-Wl,--disable-new-dtags,-rpath,$here/lib" {libraries} ;;
esac
"""


def output(*command: str | Path) -> str:
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


def base_system_files() -> set[Path]:
    installed = output("dpkg-query", "--show", "--showformat=${binary:Package} ").split()
    listing = output("dpkg-query", "--listfiles", *filter(BASE_PACKAGES.match, installed))
    return {Path(line).resolve() for line in listing.splitlines() if line.startswith("/")}


def headers(compiler: list[str], sources: list[str]) -> set[Path]:
    words = output(*compiler, "-M", *sources).split()
    return {Path(word) for word in words if word.startswith("/")}


def libraries(compiler: list[str], link_flags: list[str]) -> dict[str, Path]:
    """By the names that the linker and the loader look for."""
    found: dict[str, Path] = {}
    for flag in link_flags:
        for name in (f"lib{flag[2:]}.so", f"lib{flag[2:]}.a"):
            path = Path(output(*compiler, f"-print-file-name={name}").strip())
            if path.is_absolute():
                found[name] = path
                break
    for path in list(found.values()):
        if path.read_bytes()[:4] == b"\x7fELF":
            soname = re.findall(r"SONAME\s+(\S+)", output("objdump", "-p", path))
            needed = re.findall(r"(\S+) => (/\S+)", output("ldd", path))
            found |= dict.fromkeys(soname, path) | {name: Path(file) for name, file in needed}
    return found


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("archive", type=Path)
    parser.add_argument("sources", nargs="+")
    parser.add_argument("--compiler", type=shlex.split, required=True, help="with its flags")
    parser.add_argument("--libraries", type=shlex.split, required=True)
    options = parser.parse_args()

    link_flags = [flag for flag in options.libraries if flag.startswith("-l")]
    files = {f"lib/{name}": path for name, path in libraries(options.compiler, link_flags).items()}
    files |= {f"root{path}": path for path in headers(options.compiler, options.sources)}
    base = base_system_files()
    files = {name: path.resolve() for name, path in files.items() if path.resolve() not in base}

    triplet = output(*options.compiler, "-print-multiarch").strip()
    folders = [word for word in options.compiler if word.startswith("/") and Path(word).is_dir()]
    folders += [f"/usr/include/{triplet}", "/usr/include"]
    script = PKG_CONFIG.format(
        includes=" ".join(f'"-I$here/root{folder}"' for folder in dict.fromkeys(folders)),
        libraries=" ".join(link_flags),
    ).encode()

    options.archive.parent.mkdir(parents=True, exist_ok=True)
    with tarfile.open(options.archive, "w:gz") as archive:
        for name, path in sorted(files.items()):
            archive.add(path, name)
        entry = tarfile.TarInfo("pkg-config")
        entry.size, entry.mode = len(script), 0o755
        archive.addfile(entry, io.BytesIO(script))
    size = options.archive.stat().st_size
    print(f"{options.archive}: {len(files)} files, {size / 1e6:.1f} MB")
    return int(size > LIMIT_BYTES)


if __name__ == "__main__":
    sys.exit(main())
