#!/bin/bash
# Writes each target's first inputs to FOLDER/TARGET, and its dictionary to FOLDER/TARGET.dict.
#   tests/fuzz/seeds.sh FOLDER DETTRAIN
set -euo pipefail
export LC_ALL=C
folder=$1
dettrain=$2
mkdir -p "$folder"/{model,npy,idx,table,checkpoint,tiff}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

rm -f "$folder"/*/seed-*
seed() { cat >"$(mktemp "$folder/$1/seed-XXXXXX")"; }

# The short string literals of the sources that read a format.
dictionary() {
    local target=$1
    shift
    cat "$@" | grep -v '^#include' | grep -oE '"[-A-Za-z0-9_.<>|]{1,20}"' | sort -u >"$folder/$target.dict"
}
dictionary model graph/*.c data/config.c runtime/settings.c $(find ops -name '*.c' ! -name '*_kernels.c')
dictionary npy tests/fuzz/harness.c data/config.c data/readers/{array_header,sources}.c
dictionary idx tests/fuzz/harness.c data/config.c
dictionary table tests/fuzz/harness.c data/{config,numbers}.c data/readers/{sheet,table,cells,image}.c
dictionary tiff data/readers/tiff.c
dictionary checkpoint data/{config,features,consistency,normalize}.c graph/{checkpoint,fine_tune,initial_weights}.c
printf '"%s"\n' 0 -1 255 65536 16777216 1073741824 2147483647 4294967296 9223372036854775807 1e38 1e-45 |
    tee -a "$folder"/*.dict >/dev/null

for model in models/*.cfg; do
    grep -v '^#' "$model" | seed model
done
# The self-test's runs use every op and key.
sed 's/{"[^"]*",/"@"/' tools/dettrain/selftest_runs.h | grep -o '"[^"]*"' | tr -d '"\n' | tr @ '\n' |
    while read -r text || [ -n "$text" ]; do printf '%b' "$text" | seed model; done

values() { for ((i = 0; i < $1; i++)); do printf "\\x0$((i % 2))"; done; }

npy() { # type, order, shape, bytes
    printf '\x93NUMPY\x01\x00\x46\x00%-69s\n' "{'descr': '$1', 'fortran_order': $2, 'shape': ($3), }"
    values "$4"
}
arrays() {
    { echo "$1" && npy "${@:2:4}" && printf '<labels>' && npy "${@:6:4}"; } | seed npy
}
arrays 'normalize=standard' '<f4' False 4,3 48 '|u1' False 4, 4
arrays 'flip=hv;ignore=7' '|u1' True 2,3,3,1 18 '|b1' True 2,3,3 18
arrays 'channels_first=yes;real' '>f8' False 2,1,2,2 64 '<f2' False 2,2 8
arrays 'shape=2x2;val_split=0.5' '<i2' True 4,4 32 '|S1' False 4, 4
arrays 'classes=2' '<u2' False 2,5,5 100 '<U2' False 2, 16
{ echo real && npy '<i8' False 2,2 32 | gzip && printf '<labels>' && npy '<f4' False 2, 8; } | seed npy
npy '<f4' False 4,3 48 >"$work/x.npy"
npy '|u1' False 4, 4 >"$work/y.npy"
(cd "$work" && python3 -m zipfile -c both.npz x.npy y.npy)
{ echo zip && cat "$work/both.npz"; } | seed npy

idx() { # type, bytes, sizes
    printf "\\0\\0\\x$1\\x0$(($# - 2))"
    for size in "${@:3}"; do printf "\\0\\0\\0\\x0$size"; done
    values "$2"
}
{ echo && idx 08 36 4 3 3 && printf '<labels>' && idx 08 4 4; } | seed idx
{ echo 'real;shape=2x1' && idx 0d 16 2 2 && printf '<labels>' && idx 0e 16 2; } | seed idx
{ echo channels=1 && idx 0b 16 2 2 2 1 | gzip && printf '<labels>' && idx 09 8 2 2 2; } | seed idx

table() { printf '%b' "$1" | seed table; }
table 'normalize=standard;val_split=0.3\na,b,label\n1,2.5,x\n3,-4e2,y\n5,6,x\n7,8,y\n'
table 'label=last;categorical="b c";missing=median\nTitle\na;"b c";d\n1,5;u;0\nNA;"v""";1\n2;;1\n'
table 'label=1-2;columns=3-last;real;header=no;missing=drop\n1\t2\t3\t4\r\n5\t6\t\t8\r\n9\t1\t2\t3\r\n'
table 'shape=2x1;decimal=point\n# a b\n1 2\n3 4\n<labels>label\ncat\ndog\n'
table '\na.png 0\nb.png 1\nc.png 1\n'
table 'mask_threshold=128\nimage,mask\na.png,b.png\nb.png,c.png\n'
table 'header=yes\nfile\na.png\nb.png\n<labels>file,label\nb.png,x\na.png,y\n'
table '!step,loss,auc\n1,0.5,\n2,0.25,0.9\n'
table '!1 00000000000000ff\n2 0123456789abcdef\n'

short() { printf "$(printf '\\x%02x\\x%02x' $(($1 % 256)) $(($1 / 256)))"; }
tiff() { # TAG:VALUE or TAG:VALUE:COUNT, in the order of the tags; the data starts at byte 8
    { printf 'II*\0' && short 264 && short 0 && values 256 && short $#; } >"$work/tiff"
    for entry in "$@"; do
        IFS=: read -r tag value count <<<"$entry"
        for word in "$tag" 3 "${count:-1}" 0 "$value" 0; do short "$word"; done
    done >>"$work/tiff"
    { cat "$work/tiff" && short 0 && short 0; } | seed tiff
}
tiff 256:5 257:3 258:12 259:1 262:1 273:8 274:6 277:1 278:3 279:256 284:1 339:1
tiff 256:3 257:2 258:8 259:1 262:2 273:8 277:4 278:2 279:256 284:1 338:2
tiff 256:5 257:3 258:2 259:1 262:3 277:1 320:8:12 322:16 323:16 324:8 325:256
tiff 256:2 257:2 258:32 259:1 262:1 273:8:3 277:3 278:2 279:8:3 284:2 339:3

# With a newline after its header, so that the target mends the length and the checksum.
checkpoint() {
    printf '[data]\n%b\n[train]\nsteps=1\nbatch=2\noptimizer=sgd\n[model]\n%b\n' "$@" >"$work/m.cfg"
    rm -rf "$work/run"
    "$dettrain" "$work/m.cfg" --quiet --device cpu --out "$work/run" >/dev/null
    local file=$work/run/final.safetensors
    local end=$((8 + $(od -An -tu8 -N8 "$file")))
    seed checkpoint <"$file"
    { head -c "$end" "$file" && echo && tail -c +"$((end + 1))" "$file"; } | seed checkpoint
}
printf 'a,b,label\n1,x,p\n,y,q\n3,x,p\n' >"$work/t.csv"
checkpoint 'train=t.csv\ncategorical=b\nmissing=mean\nnormalize=standard' 'z=dense units=2\nsoftmax_xent z label'
checkpoint 'generate=cells\nsize=16\nsamples=2' 'z=conv filters=2 size=1\nsoftmax_xent z label'
checkpoint 'generate=shapes\nsize=12\nsamples=2\nclasses=2\nnormalize=standard' \
    'maxpool size=6\nbatchnorm\nflatten\nz=dense units=2\nsoftmax_xent z label'
