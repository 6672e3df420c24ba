# Shared by `run` and by the suites beside it, each of which also runs alone once the binary is built.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

cache="${XDG_CACHE_HOME:-$HOME/.cache}/askfirst-ci"
binary="${BINARY:-$cache/target/debug/askfirst}"
mkdir -p "$cache"

export RUFF_NO_CACHE=true MYPY_CACHE_DIR="$cache/mypy" PYTHONDONTWRITEBYTECODE=1

step() {
    printf '\n[%4ds] %s\n' "$(($(date +%s) - ${CI_START:=$(date +%s)}))" "$*"
    "$@"
}

# install_once FOLDER RECIPE COMMAND...: the stamp is written last, so an interrupted install is done again.
install_once() {
    local folder="$1" recipe="$2"
    shift 2
    if [[ -f "$folder/.recipe" && "$(<"$folder/.recipe")" == "$recipe" ]]; then
        return
    fi
    rm -rf "$folder"
    step "$@" "$folder"
    printf '%s' "$recipe" >"$folder/.recipe"
}

# use_conda NAME PACKAGE...: puts programs from conda-forge on the PATH.
use_conda() {
    local folder="$cache/conda-$1"
    shift
    install_once "$folder" "$*" micromamba create --yes --quiet --override-channels --channel conda-forge "$@" --prefix
    export PATH="$folder/bin:$PATH"
}

# use_debian PACKAGE...: needs root if one is missing.
use_debian() {
    if ! dpkg --status "$@" >/dev/null 2>&1; then
        step apt-get update -qq
        DEBIAN_FRONTEND=noninteractive apt-get install -qq -o DPkg::Lock::Timeout=300 --no-install-recommends "$@" >/dev/null
    fi
}

use_common_tools() {
    use_conda common biome=2.4.10 buf=1.66.0 grpcurl=1.9.3
    install_once "$cache/venv" "$(python3 -VV && cat tests/python/requirements.txt)" install_python_tools
    export PATH="$cache/venv/bin:$PATH"
}

install_python_tools() {
    python3 -m venv "$1"
    "$1/bin/pip" install --quiet --disable-pip-version-check --requirement tests/python/requirements.txt
}

# start_postgres OPTION...: starts a server that ends with the script, and sets postgres_url and postgres_folder.
start_postgres() {
    use_debian postgresql
    export PATH="$(printf '%s\n' /usr/lib/postgresql/*/bin | sort -V | tail -n 1):$PATH:/usr/sbin"
    postgres_folder="$(mktemp -d)"
    postgres_url="postgres://gate@/postgres?host=$postgres_folder"
    trap 'as_postgres pg_ctl stop -D data -m immediate; rm -rf "$postgres_folder"' EXIT
    as_postgres initdb -D data -U gate --auth=trust --no-sync -E UTF8 --no-locale
    as_postgres pg_ctl start -D data -l log -o "-h '' -k $postgres_folder $*"
}

as_postgres() (
    cd "$postgres_folder"
    if ((EUID == 0)); then
        chown nobody .
        set -- setpriv --reuid=nobody --regid=nogroup --clear-groups "$@"
    fi
    "$@" >/dev/null
)
