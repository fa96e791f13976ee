#!/bin/sh
# Installs the Debian or Ubuntu packages that are missing. It does nothing if none is.
#   tools/setup.sh           to build dettrain
#   tools/setup.sh --tests   and to run its tests
#   tools/setup.sh --lint    and to run the formatter and the static analysers
#   tools/setup.sh --matrix  or to run `make matrix`, on x86-64 Debian
# `tools/setup.sh --aarch64-root DIR` installs nothing. It unpacks the libraries for aarch64 in DIR.
set -eu

libraries="libc6-dev libjansson-dev libjpeg-dev libpng-dev librandom123-dev libssl-dev libtiff-dev
           libzip-dev zlib1g-dev"
packages="gcc make pkg-config $libraries"
test_packages="check g++ iproute2 openmpi-bin"
lint_packages="clang-format clang-tidy python3 python3-venv"
matrix_packages="clang gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user"

# apt gets a state of its own. Multiarch would upgrade the system's libraries to matching versions.
unpack_for_aarch64() {
    mkdir -p "$1"
    root=$(realpath "$1")
    state=$(mktemp -d)
    trap 'rm -rf "$state"' EXIT
    mkdir -p "$state/lists/partial" "$state/archives/partial"
    : >"$state/status"
    set -- -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o Dir::State="$state" \
        -o Dir::State::status="$state/status" -o Dir::Cache="$state" -o APT::Sandbox::User="$(id -un)"
    apt-get "$@" update
    apt-get "$@" install -y --download-only --no-install-recommends $libraries
    for archive in "$state"/archives/*.deb; do dpkg-deb -x "$archive" "$root"; done
    find "$root" -lname '/*' | while read -r link; do ln -sfnr "$root$(readlink "$link")" "$link"; done
}

case "${1:-}" in
"") ;;
--tests) packages="$packages $test_packages" ;;
--lint) packages="$packages $test_packages $lint_packages" ;;
--matrix) packages="$packages $test_packages $matrix_packages" ;;
--aarch64-root)
    unpack_for_aarch64 "${2:?needs a folder}"
    exit
    ;;
*)
    echo "usage: $0 [--tests | --lint | --matrix | --aarch64-root DIR]" >&2
    exit 2
    ;;
esac

if ! command -v apt-get >/dev/null; then
    echo "This is not Debian or Ubuntu. Make sure that you have the equivalents of:" $packages >&2
    exit 0
fi

missing=""
for package in $packages; do
    dpkg-query -W -f '${Status}\n' "$package" 2>/dev/null | grep -q 'ok installed' ||
        missing="$missing $package"
done
[ -n "$missing" ] || exit 0

echo "Installing:$missing" >&2
as_root=""
[ "$(id -u)" = 0 ] || as_root=sudo
$as_root apt-get update -qq
$as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $missing
