#!/bin/sh
# install.sh install|uninstall FOLDER, from the top of the source tree. Nothing that is installed
# names FOLDER, so it can be moved afterwards.
set -eu
umask 022
action=$1 prefix=$2
here=tools/package

# Takes a mode, a source and a place under the prefix.
place() {
    if [ "$action" = install ]; then
        install -D -m "$1" "$2" "$prefix/$3"
    else
        rm -f -- "$prefix/$3"
    fi
}

manual=$(mktemp)
trap 'rm -f "$manual"' EXIT
[ "$action" = uninstall ] || $here/manual.sh ./dettrain >"$manual"

place 755 dettrain bin/dettrain
place 644 "$manual" share/man/man1/dettrain.1
place 644 $here/completion.bash share/bash-completion/completions/dettrain
place 644 $here/completion.zsh share/zsh/site-functions/_dettrain
place 644 $here/completion.fish share/fish/vendor_completions.d/dettrain.fish
for file in models/*.cfg; do
    place 644 "$file" "share/dettrain/$file"
done
for file in README.md LICENSE docs/*.md docs/images/*; do
    place 644 "$file" "share/doc/dettrain/$file"
done

if [ "$action" = uninstall ]; then
    for folder in "$prefix/share/dettrain" "$prefix/share/doc/dettrain"; do
        [ ! -d "$folder" ] || find "$folder" -type d -empty -delete
    done
fi
