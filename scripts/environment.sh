# Sourced by the scripts. `install NAME PIP-ARGUMENTS...` makes .venv if need be, puts it on PATH, and
# runs pip again only when the dependencies or a compiled module have changed.

cd "$(dirname "${BASH_SOURCE[0]}")/.."

install() {
    local marker=".venv/installed-$1" python="${PYTHON:-python3}" state
    shift
    if [ ! -x .venv/bin/pip ]; then
        "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' ||
            { echo "shardrun needs Python 3.11 or later. Set PYTHON to one." >&2; exit 2; }
        "$python" -m venv .venv
    fi
    export PATH="$PWD/.venv/bin:$PATH"
    state=$(find shardrun stages -name '*.pyx' -o -name '*.pxi' | sort | xargs cat pyproject.toml setup.py | cksum)
    if [ "$(cat "$marker" 2>/dev/null)" != "$state" ]; then
        echo "Installing into .venv, and compiling. The first time takes a few minutes." >&2
        python -m pip install --quiet 'pip>=25.1'  # for dependency groups
        PYTHONWARNINGS="ignore:Editable installation" python -m pip install --quiet "$@"
        echo "$state" > "$marker"
    fi
    python -m compileall -q shardrun stages  # pip does this for any install but an editable one
}
