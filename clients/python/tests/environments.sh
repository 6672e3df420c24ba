# Python environments for the suites `python` and `adapters`. Source it after .ci/lib.sh.
uv_version=0.13.15
uv="$cache/uv/bin/uv"
export UV_CACHE_DIR="$cache/uv-cache" UV_PYTHON_DOWNLOADS=never
# uv compiles nothing, so without this every run would compile all that it imports.
export PYTHONPYCACHEPREFIX="$cache/bytecode"
unset PYTHONDONTWRITEBYTECODE

install_uv() {
    python3 -m pip install --quiet --disable-pip-version-check --root-user-action=ignore "uv==$uv_version" --target "$1"
}

# install_environment REQUIREMENTS FOLDER
install_environment() {
    "$uv" venv --quiet --python "$(command -v python3)" "$2"
    "$uv" pip sync --quiet --python "$2" "$1"
}

# The two suites may start together.
(flock 8 && install_once "$cache/uv" "$uv_version" install_uv) 8>"$cache/uv.lock"
