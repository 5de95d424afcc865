# Bash completion for tenon. Commands and flags come from the program's own help, so they are never out of date.
_tenon() {
    local program=${COMP_WORDS[0]} word=${COMP_WORDS[COMP_CWORD]} words=
    if ((COMP_CWORD == 1)); then
        words=$("$program" --help 2>/dev/null | sed -n 's/^  \([a-z]*\) .*/\1/p')
    elif [[ ${COMP_WORDS[COMP_CWORD - 1]} == --device ]]; then
        words="auto host gpu opencl most-memory"
    elif [[ $word == -* ]]; then
        words=$("$program" "${COMP_WORDS[1]}" --help 2>/dev/null | sed -n 's/^  ... \(--[a-z][a-z-]*\).*/\1/p')
    fi
    mapfile -t COMPREPLY < <(compgen -W "$words" -- "$word")
}

# With no words to offer, file names are completed.
complete -o default -F _tenon tenon
