#!/usr/bin/env bash
# archive.sh source|binary NAME.tar.gz [NVCC], from the top of the source tree. The same files give the
# same bytes. NVCC is given if the program has the CUDA back end.
set -euo pipefail
shopt -s inherit_errexit
umask 022
export LC_ALL=C
kind=$1 archive=$2 nvcc=${3:-}
name=$(basename "$archive" .tar.gz)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
root=$work/$name
mkdir -p "$root" "$(dirname "$archive")"

refuse() {
    echo "$0: $*" >&2
    exit 1
}

# A source archive lists its files in MANIFEST, so that it can be made again without git.
source_files() {
    if [[ -f MANIFEST ]]; then
        cat MANIFEST
    elif [[ -e .git ]]; then
        git -c core.quotePath=false ls-files
    else
        refuse "a source archive is made from a git clone, or from another source archive"
    fi
}

source_time() {
    { [[ -e .git ]] && git log -1 --format=%ct; } || stat --format=%Y Makefile
}

stage_source() {
    source_files >"$root/MANIFEST"
    xargs -d '\n' cp --parents -t "$root" <"$root/MANIFEST"
}

# dpkg may know a library under /lib or under /usr/lib.
package_of() {
    local file
    file=$(realpath "$1")
    { dpkg-query --search "$file" || dpkg-query --search "${file#/usr}"; } 2>/dev/null |
        sed -n '$s/: .*//p' || refuse "$1 belongs to no package, so its licence is unknown"
}

stage_licences() {
    local folder=$root/share/doc/dettrain/third-party package
    mkdir -p "$folder"
    cp -RL /usr/share/common-licenses "$folder"
    for package in "$@"; do
        cp "/usr/share/doc/${package%:*}/copyright" "$folder/${package%:*}.txt"
    done
    {
        echo "This archive holds unmodified code from these packages of $(sed -n 's/^PRETTY_NAME="\(.*\)"/\1/p' /etc/os-release)."
        echo "Their licences are in this folder, and 'apt-get source SOURCE=VERSION' fetches their source."
        echo "Some are under the GPL or LGPL: whoever passes the archive on must offer that source too."
        echo
        # shellcheck disable=SC2016
        dpkg-query --show --showformat='${Package;-20} ${source:Package}=${source:Version}\n' "$@"
    } >"$folder/README.txt"
    [[ -z $nvcc ]] || stage_cuda_licence "$folder"
}

# Not every packaging of the toolkit has the text.
stage_cuda_licence() {
    local toolkit file
    toolkit=$(dirname "$(realpath "$(command -v "$nvcc")")")/..
    printf '\n%s\n%s\n' "The program includes NVIDIA's CUDA runtime, under the CUDA Toolkit's licence:" \
        "https://docs.nvidia.com/cuda/eula/" >>"$1/README.txt"
    for file in "$toolkit"/EULA.txt "$toolkit"/*/nvidia_cuda_runtime*/licenses/License.txt; do
        [[ ! -f $file ]] || cp "$file" "$1/cuda-runtime.txt"
    done
}

# launcher.sh says what the two folders of libraries are for.
stage_binary() {
    command -v dpkg-query >/dev/null || refuse "a binary archive is made on Debian or Ubuntu"
    tools/package/install.sh install "$root"
    mkdir -p "$root/libexec" "$root/lib/dettrain/system"
    strip --strip-debug -o "$root/libexec/dettrain" dettrain
    install -m 755 tools/package/launcher.sh "$root/bin/dettrain"

    local needed libc file packages=librandom123-dev
    needed=$(ldd ./dettrain | grep -o '/[^ ]*')
    libc=$(dirname "$(grep '/libc\.so' <<<"$needed")")
    # Libraries that are loaded later may ask for these, which must come from the same glibc.
    for file in $needed "$libc"/{libpthread.so.0,libdl.so.2,librt.so.1,libutil.so.1,libresolv.so.2}; do
        packages+=" $(package_of "$file")"
        case ${file##*/} in
        ld-*) cp "$file" "$root/libexec/dettrain-loader" ;;
        libc.so* | libm.so* | libpthread* | libdl.* | librt.* | libutil.* | libresolv.* | libstdc++* | libgcc_s*)
            cp "$file" "$root/lib/dettrain/system" ;;
        *) cp "$file" "$root/lib/dettrain" ;;
        esac
    done
    # shellcheck disable=SC2046
    stage_licences $(tr ' ' '\n' <<<"$packages" | sort -u)
}

"stage_$kind"
time=${SOURCE_DATE_EPOCH:-$(source_time)}
tar --create --directory="$work" --format=ustar --sort=name --mtime="@$time" --owner=0 --group=0 \
    --numeric-owner --mode=u=rwX,go=rX "$name" | gzip --no-name >"$archive.partial"
mv "$archive.partial" "$archive"
sha256sum "$archive"
