# Completion for bash. The program lists the words that could come next, and bash adds file names.
_dettrain() {
    local current=$2 files
    mapfile -t COMPREPLY < <("${1/#\~\//$HOME/}" --complete "${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null)
    if [[ ${#COMPREPLY[@]} == 0 ]]; then
        compopt -o default
    elif [[ $current != -* && $3 != --* ]]; then
        mapfile -t files < <(compgen -f -- "$current" | if [[ $current ]]; then cat; else grep -v '^\.'; fi)
        COMPREPLY+=("${files[@]}")
        [[ ${#files[@]} == 0 ]] || compopt -o filenames
    fi
    [[ ${#COMPREPLY[@]} != 1 || ${COMPREPLY[0]} != *= ]] || compopt -o nospace
}
complete -F _dettrain dettrain
