# Completion for fish. The program lists the words that could come next, and fish adds file names.
function __dettrain_complete
    set --local words (commandline --current-process --tokenize --cut-at-cursor)
    set --local current (commandline --current-token --cut-at-cursor)
    command $words[1] --complete $words[2..] "$current" 2>/dev/null
end
complete --command dettrain --arguments '(__dettrain_complete)'
