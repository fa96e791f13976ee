#!/usr/bin/env bash
# Checks that an installed dettrain, with no source tree, trains unet to the README's hash.
#   check.sh BINARY.tar.gz                 the binary archive
#   check.sh BINARY.tar.gz SOURCE.tar.gz   also builds and installs the source archive and a git clone
# With CHROOT=FOLDER, as root, it also runs the binary archive in that minimal system.
set -euo pipefail
shopt -s inherit_errexit
binary=$(realpath "$1") source=${2:+$(realpath "$2")}
top=$PWD
work=$(mktemp -d)
trap 'rm -rf "$work" ${jail:+"$jail"}' EXIT

# Takes a description, and the command that starts dettrain.
check_hash() {
    local description=$1 line
    shift
    line=$(cd "$work" && "$@" unet --quiet | grep '^sha256')
    grep -qF "$line" "$top/README.md" || { echo "$description gives $line" >&2 && exit 1; }
    echo "ok  $description gives the README's hash"
}

check_binary() {
    local folder="$work/any: folder" models
    mkdir "$folder"
    tar -xf "$binary" -C "$folder" --strip-components=1
    ln -s "$folder/bin/dettrain" "$work/link"
    check_hash "the binary archive" "$work/link"
    "$work/link" models unet | cmp - models/unet.cfg
    for word in unet.cfg unte; do
        (cd "$work" && ! ./link plan $word) 2>&1 | grep -q "write just 'unet'"
    done
    models=$("$work/link" --complete plan une)
    [[ $models == $'unet\nunet64' ]]
    grep -qxF '.B \-\-resume' "$folder/share/man/man1/dettrain.1"
    grep -q '^libjansson' "$folder/share/doc/dettrain/third-party/README.txt"
    # As on a system whose C library is too old.
    sed -i 's/^if .*--version.*/if false; then/' "$folder/bin/dettrain"
    "$work/link" selftest --isa auto --quiet >/dev/null
}

check_chroot() {
    jail=$(mktemp -d -p "$CHROOT/tmp")
    tar -xf "$binary" -C "$jail" --strip-components=1
    local inside=/tmp/${jail##*/}
    check_hash "the binary archive, with $(chroot "$CHROOT" getconf GNU_LIBC_VERSION)," \
        unshare --mount --mount-proc --root="$CHROOT" --wd="$inside" "$inside/bin/dettrain"
}

# Builds and installs $work/tree, and deletes it.
check_install() {
    local prefix="/opt/the user's" stage=$work/stage
    make -C "$work/tree" --silent BUILD=build install DESTDIR="$stage" PREFIX="$prefix"
    rm -rf "$work/tree"
    check_hash "$1" "$stage$prefix/bin/dettrain"
    make --silent uninstall DESTDIR="$stage" PREFIX="$prefix"
    [[ -z $(find "$stage" -type f -o -name '*dettrain*') ]] || { echo "uninstall left files" >&2 && exit 1; }
}

check_binary
[[ -z ${CHROOT:-} ]] || check_chroot
if [[ $source ]]; then
    mkdir "$work/tree"
    tar -xf "$source" -C "$work/tree" --strip-components=1
    make -C "$work/tree" --silent BUILD=build dist-source >/dev/null
    cmp "$source" "$work/tree/build/dist/${source##*/}"
    check_install "the source archive"
    git clone --quiet . "$work/tree"
    check_install "a git clone"
fi
