#!/bin/sh
# manual.sh PROGRAM prints the man page: dettrain.1.in, with the program's own help filled in.
set -eu
program=$1
template=$(dirname "$0")/dettrain.1.in
overview=$("$program" --help)
commands=$(echo "$overview" | sed -n 's/^  dettrain \[\?\([a-z]*\).*/\1/p')

escape() { sed -e 's/\\/\\e/g' -e 's/-/\\-/g' -e "s/'/\\\\(aq/g"; }

# Options become a list, and other indented lines are examples.
typeset_help() {
    escape | awk '
        function example(line) { print ".RS 4\n.EX\n" line "\n.EE\n.RE" }
        /^  \\-/ { split(substr($0, 3), parts, /  +/); print ".TP\n.B " parts[1] "\n" parts[2]; next }
        /^   / { sub(/^ +/, ""); print; next }
        /^  / { example(substr($0, 3)); next }
        /^Example: / { print "Example:"; example(substr($0, 10)); next }
        /^$/ { print ".PP"; next }
        { print }'
}

# The paragraph that every command's help shares.
common=$(echo "$overview" | sed -n '/^Options/,/^$/p')

while IFS= read -r line; do
    case $line in
    @TITLE@) echo ".TH DETTRAIN 1 \"\" \"$("$program" --version)\" \"User Commands\"" ;;
    @OPTIONS@) echo "$common" | typeset_help ;;
    @SYNOPSIS@)
        for command in $commands; do
            "$program" "$command" --help | escape | sed -n '1s/^dettrain/\\fB&\\fR/p'
        done
        ;;
    @COMMANDS@)
        for command in $commands; do
            echo ".SS $command"
            "$program" "$command" --help | sed -e 1d -e '2s/^ *\(.\)/\u\1/' -e '2s/[^?]$/&./' -e 3d |
                grep -vxF "$common" | typeset_help
        done
        ;;
    *) printf '%s\n' "$line" ;;
    esac
done <"$template"
