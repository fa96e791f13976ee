#compdef dettrain
# Completion for zsh. The program lists the words that could come next, and zsh adds file names.
local -a offered
offered=(${(f)"$(${~words[1]} --complete "${(@)words[2,CURRENT-1]}" "$PREFIX" 2>/dev/null)"})
compadd -- ${offered:#*=}
compadd -S '' -- ${(M)offered:#*=}
if [[ $#offered == 0 || ( $PREFIX != -* && $words[CURRENT-1] != --* ) ]]; then
    compset -P 1 '*='
    _files
fi
(( compstate[nmatches] ))
