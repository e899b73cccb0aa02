# Runs inside the sandbox, in a bash whose standard input is written by shell.py: first this file,
# then calls of its functions. $mark and $memory (a path) are already set.
#
# The supervisor keeps an interactive bash, because only that kind drops a whole command line at
# SIGINT and outlives a syntax error. Descriptor 3 feeds it. Descriptor 4 is the pipe that commands
# print to. It is replaced after one that leaves a process behind, so that a job in the background
# cannot print into a later command's output.

outlet=/proc/$$/fd/4

say() {
    printf '\036%s%s\0' "$mark" "$*"
}

start_shell() {
    exec 3> >(
        trap : PIPE
        bash --norc --noprofile --noediting +H +o history -i >/dev/null 2>&1
        status=$?
        say exit "$status" 2>/dev/null >"$outlet" || say exit "$status"
    )
    trap retire_pipe EXIT
    fresh_pipe
    # Job control (-m) gives each pipeline a process group. `set -e` lasts for one command.
    echo "
        source '$memory'
        set -m
        __jevloop_remember() {
            builtin unset PROMPT_COMMAND TMOUT
            { builtin declare -p; builtin declare -f; builtin printf 'cd -- %q\n' \"\$PWD\"; } >|'$memory'
        }
        __jevloop_report() {
            builtin set +e
            builtin printf '\036%s%s\0' $mark \"state \$\$ \${!:-0} \$EUID \${PWD-}\" $mark \"end \$1\" >$outlet
            __jevloop_remember
            builtin return \$1
        }
        trap __jevloop_remember EXIT
        __jevloop_report 0" >&3
}

# Whoever still holds the old pipe keeps a reader, and so is spared a SIGPIPE.
retire_pipe() {
    [[ $relay ]] || return 0
    {
        kill -KILL "$relay"
        exec 4>&-
        read -r -t 0.001 -n 1 <&5
        if (($? != 1)); then cat <&5 >/dev/null 3>&- & fi
    } 5<"$outlet"
} 2>/dev/null

# If the same processes are alive as when the pipe was made, none of a command's can still hold it.
fresh_pipe() {
    local alive=(/proc/[0-9]*)
    [[ ${alive[*]} == "$alive_before" ]] && return
    retire_pipe
    exec 4> >(exec cat 3>&-)
    relay=$!
    alive=(/proc/[0-9]*)
    alive_before=${alive[*]}
    say fresh >&4
}

run() {
    fresh_pipe
    printf '\\builtin eval -- %q </dev/null &>%s\n\\__jevloop_report $?\n' "$1" "$outlet" >&3
}

# receive BYTES FOLDER: unpacks the tar file that follows on standard input.
receive() {
    fresh_pipe
    head -c "$1" | {
        mkdir -p "$2" && tar -xof - -C "$2"
        status=$?
        cat >/dev/null
        exit "$status"
    } >&4 2>&4
    say end $? >&4
}

# interrupt SHELL LAST_JOB: signals the shell and its foreground, which is its newest child (unless
# that is an earlier command's background job) with that child's group and descendants.
interrupt() {
    local stat line pid fields newest=0 parent=() group=()
    for stat in /proc/[0-9]*/stat; do
        read -r line <"$stat" || continue
        pid=${line%% *}
        read -ra fields <<<"${line##*) }"
        parent[pid]=${fields[1]} group[pid]=${fields[2]}
        ((parent[pid] == $1 && pid > $2 && pid > newest)) && newest=$pid
    done
    foreground=()
    ((newest)) && for pid in "${!parent[@]}"; do
        if ((pid == newest || foreground[parent[pid]])) ||
            ((group[pid] == group[newest] && group[pid] != group[$1])); then
            foreground[pid]=$pid
        fi
    done
    kill -INT "$1" "${foreground[@]}"
} 2>/dev/null

kill_foreground() {
    kill -KILL "${foreground[@]}" "$@"
} 2>/dev/null
