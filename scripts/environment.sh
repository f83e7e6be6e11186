# Sourced from the repository's root. `use_environment EXTRA` puts .venv-EXTRA on the PATH, with
# vjface and that extra's packages in it. It installs again only when pyproject.toml has changed.
use_environment() {
    environment="$PWD/.venv-$1"
    stamp="$environment $(cksum < pyproject.toml)"
    PATH="$environment/bin:$environment/Scripts:$PATH"
    if [ "$(cat "$environment/installed" 2>/dev/null)" != "$stamp" ]; then
        echo "Setting up .venv-$1 ..." >&2
        "${PYTHON:-python3}" -c 'import sys; sys.exit(sys.version_info < (3, 15))' || {
            echo "vjface needs Python 3.15 or later; set PYTHON to such an interpreter" >&2
            exit 1
        }
        rm -rf "$environment"
        "${PYTHON:-python3}" -m venv "$environment"
        python -m pip install --quiet --disable-pip-version-check --only-binary :all: --editable ".[$1]"
        echo "$stamp" > "$environment/installed"
    fi
}
