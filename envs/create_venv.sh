#!/bin/sh
# Usage: create_venv.sh DIRECTORY [INTERPRETER]
# Creates a virtual environment of the version in .python-version, unless DIRECTORY already is one.
set -eu
directory=$1
version=$(cat .python-version)

# Runs the interpreter, because a pyenv shim exists even for a version that it cannot start.
has_version() {
    [ "$("$1" -I -S -c 'import sys; print("%d.%d" % sys.version_info[:2])' 2>/dev/null)" = "$version" ]
}

exit_with_error() {
    printf '%s\n' "$@" >&2
    exit 1
}

list_candidates() {
    for name in "python$version" python3; do
        echo "$PATH" | tr : '\n' | sed "s|\$|/$name|"
    done
    printf '%s\n' "${PYENV_ROOT:-${HOME:-}/.pyenv}/versions/$version"*/bin/python \
        "${HOME:-}/.local/share/uv/python/cpython-$version"*/bin/python3
}

find_interpreter() {
    list_candidates | while IFS= read -r candidate; do
        if [ -x "$candidate" ] && has_version "$candidate"; then
            echo "$candidate"
            break
        fi
    done
}

if [ -e "$directory/bin/pip" ] && has_version "$directory/bin/python"; then
    exit
fi
interpreter=${2:-$(find_interpreter)}
has_version "$interpreter" || exit_with_error \
    "howsaid needs Python $version, which was not found${2:+ at $2}." \
    "Install it with \`uv python install $version\`, \`pyenv install $version\` or from python.org." \
    "If it is not on the PATH, name it: make PYTHON=/path/to/python$version"
if [ ! -f "$directory/pyvenv.cfg" ] && [ -n "$(ls -A "$directory" 2>/dev/null)" ]; then
    exit_with_error "$directory is not a virtual environment. Move it, or name another: make VENV=DIRECTORY"
fi
echo "Creating $directory with $interpreter"
"$interpreter" -m venv --clear "$directory"
