# shellcheck shell=bash
# Completion for perfmap. Commands and options are read from its help, so they are never stale.

# The pids of the running JVMs that are visible to this user.
_perfmap_jvms() {
    grep -lsF /libjvm.so /proc/[0-9]*/maps | cut -d / -f 3
}

_perfmap_options() {
    "$1" "$2" --help-all 2>/dev/null | sed -nE 's/^ +((-[a-zA-Z]), )?(--[a-z-]+).*/\2 \3/p'
}

# Prints the words that fit. Where there are none, the shell offers file names.
_perfmap_words() {
    local program=${COMP_WORDS[0]} command=${COMP_WORDS[1]} current=$1 previous=$2
    if ((COMP_CWORD == 1)); then
        "$program" --help | sed -nE 's/^  ([a-z]+)  .*/\1/p'
        echo --help --version
        return
    fi
    [[ " ${COMP_WORDS[*]:0:COMP_CWORD} " != *" -- "* ]] || return 0
    case $previous in
    --format) echo folded html svg pprof text jfr otlp ;;
    -e | --sample) echo cpu wall off-cpu lock alloc live native-memory all ;;
    --weight) echo samples period ;;
    --call-graph) echo dwarf fp ;;
    -p | --pid) _perfmap_jvms ;;
    *)
        if [[ $current == -* ]]; then
            _perfmap_options "$program" "$command"
        elif [[ $previous =~ ^(attach|detach|doctor)$ ]]; then
            _perfmap_jvms
        fi
        ;;
    esac
}

_perfmap() {
    local current=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]} word
    # The shell splits --format=html into three words.
    if [[ $current == = ]]; then
        current=
    elif [[ $previous == = ]]; then
        previous=${COMP_WORDS[COMP_CWORD - 2]}
    fi
    COMPREPLY=()
    for word in $(_perfmap_words "$current" "$previous"); do
        [[ $word != "$current"* ]] || COMPREPLY+=("$word")
    done
}

complete -o default -F _perfmap perfmap
