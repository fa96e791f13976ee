#!/bin/sh
# Installs the Debian or Ubuntu packages that are missing. It does nothing if none is.
#   tools/setup.sh           to build dettrain
#   tools/setup.sh --tests   and to run its tests
#   tools/setup.sh --lint    and to run the formatter and the static analysers
set -eu

packages="gcc libc6-dev make pkg-config libjansson-dev libjpeg-dev libpng-dev librandom123-dev
          libssl-dev libtiff-dev libzip-dev zlib1g-dev"
test_packages="check g++"
lint_packages="clang-format clang-tidy python3 python3-venv"

case "${1:-}" in
"") ;;
--tests) packages="$packages $test_packages" ;;
--lint) packages="$packages $test_packages $lint_packages" ;;
*)
    echo "usage: $0 [--tests | --lint]" >&2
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
