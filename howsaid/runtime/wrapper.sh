#!/bin/sh
# Runs under the name of the command that it wraps, through a symlink in a temporary directory.
name=${0##*/}
directory=${0%/*}
PATH=${PATH%%"$directory:"*}${PATH#*"$directory:"}

case $name in
which)
    command -v "$1" || exit 1
    ;;
sbatch)
    # The plugin passes --clusters to sbatch but not to squeue, so record it.
    previous=
    for argument; do
        [ "$previous" = --clusters ] && echo "$argument" >>"$directory/clusters"
        previous=$argument
    done
    exec sbatch "$@"
    ;;
squeue | sacct)
    states=$("$name" "$@") || exit
    if [ "$name" = squeue ] && [ -f "$directory/clusters" ]; then
        clusters=$(tr , '\n' <"$directory/clusters" | sort -u | paste -s -d , -)
        states=$(printf '%s\n' "$states" && squeue --clusters "$clusters" "$@") || exit
    fi
    # The plugin waits indefinitely in these states. A job that Slurm requeues is PENDING instead.
    printf '%s\n' "$states" | sed -e 's/|PREEMPTED$/|CANCELLED/' -e 's/|CANCELLED by .*/|CANCELLED/'
    ;;
esac
