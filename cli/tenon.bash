# Bash completion for tenon. Commands, flags and their choices come from the program's own help, so they are never out
# of date. Bash splits --flag=value at the sign.
_tenon() {
    local program=$1 word=${2#=} flag=$3 words=
    [[ $flag != = ]] || flag=${COMP_WORDS[COMP_CWORD - 2]}
    if ((COMP_CWORD == 1)); then
        words=$("$program" --help 2>/dev/null | sed -n 's/^  \([a-z]*\) .*/\1/p')
        [[ $word != -* ]] || words="--help --version"
    elif [[ $flag == --device ]]; then
        words="auto host gpu opencl most-memory"
    elif [[ $flag =~ ^--(method|precond|coarsening|smoother)$ ]]; then
        words=$("$program" solve --help 2>/dev/null | sed -n "s/,\| or\b//g; s/.* $flag NAME \([^(]*\).*/\1/p")
    elif [[ $word == -* ]]; then
        words=$("$program" "${COMP_WORDS[1]}" --help 2>/dev/null | sed -n 's/^  ... \(--[a-z][a-z-]*\).*/\1/p')
    fi
    mapfile -t COMPREPLY < <(compgen -W "$words" -- "$word")
}

# With no words to offer, file names are completed.
complete -o default -F _tenon tenon
