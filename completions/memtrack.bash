# shellcheck shell=bash
# Completes memtrack and memtrackd in bash, with bash-completion. The answers come from share/memtrack/complete.

_memtrack_answers=$(dirname "$(realpath "${BASH_SOURCE[0]}")")/../../memtrack/complete

# _memtrack_offset WORD...: how many of COMP_WORDS these make up. Bash also splits at = and :.
_memtrack_offset() {
    local IFS='' count=0 seen=''
    while [[ $seen != "$*" ]] && ((count < COMP_CWORD)); do
        seen+=${COMP_WORDS[count++]}
    done
    echo "$count"
}

_memtrack() {
    # shellcheck disable=SC2034 # _init_completion sets all four
    local cur prev words cword answer word
    _init_completion -n =: || return
    mapfile -t answer < <("$_memtrack_answers" "${words[@]:0:cword}" "$cur")
    [[ $cur != --*=* ]] || cur=${cur#*=}
    case ${answer[0]} in
    files) _filedir ;;
    command*) _command_offset "$(_memtrack_offset "${words[@]:0:${answer[0]#command }}")" ;;
    words)
        for word in "${answer[@]:1}"; do
            [[ $word != "$cur"* ]] || COMPREPLY+=("${word%%$'\t'*}")
        done
        ;;
    esac
}

complete -F _memtrack memtrack memtrackd
