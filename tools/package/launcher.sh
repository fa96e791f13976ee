#!/bin/sh
# Starts dettrain with the libraries of its binary archive. It uses the system's C and C++ libraries
# where they are new enough, since the GPU driver and MPI were made for those, and else the archive's.
# The loader expands $ORIGIN, to a folder whose name may hold anything.
# shellcheck disable=SC2016
self=$(readlink -f -- "$0")
libexec=${self%/*/*}/libexec
export LD_LIBRARY_PATH='$ORIGIN/../lib/dettrain'"${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
if "$libexec/dettrain" --version >/dev/null 2>&1; then
    exec "$libexec/dettrain" "$@"
fi
exec "$libexec/dettrain-loader" --library-path '$ORIGIN/../lib/dettrain/system:'"$LD_LIBRARY_PATH" \
    "$libexec/dettrain" "$@"
