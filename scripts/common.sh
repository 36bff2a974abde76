# Installing and building, for the scripts that source this from the project's root.

build_packages=(
    bison cmake flex g++ gcc ninja-build pkg-config
    libcsv-dev libdeflate-dev libgsl-dev libhdf5-dev libjson-c-dev liblapacke-dev libopenblas-serial-dev libpopt-dev
    libsleef-dev libsuitesparse-dev libsundials-dev libxxhash-dev rapidjson-dev zlib1g-dev
)

# Installs those of the Debian packages named that are missing.
install_packages() {
    if ! command -v apt-get >/dev/null; then
        echo "This is not Debian or Ubuntu, so install the equivalents of these yourself: $*" >&2
        return
    fi
    local package missing=() as_root=()
    for package in "$@"; do
        dpkg-query -W -f '${db:Status-Status}\n' "$package" 2>/dev/null |
            grep -qx installed || missing+=("$package")
    done
    [ ${#missing[@]} -gt 0 ] || return 0
    [ "$(id -u)" -eq 0 ] || as_root=(sudo)
    echo "Installing ${missing[*]}" >&2
    "${as_root[@]}" apt-get update -qq
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get install -y -qq --no-install-recommends "${missing[@]}"
}

# Installs a dependency group of pyproject.toml into .venv, unless that was done since it changed.
install_python_group() {
    local record=".venv/installed-$1.toml"
    cmp -s pyproject.toml "$record" && return
    install_packages python3 python3-venv
    [ -x .venv/bin/pip ] || python3 -m venv .venv
    .venv/bin/pip install -q 'pip>=25.1'
    .venv/bin/pip install -q --group "$1"
    cp pyproject.toml "$record"
}

# Builds in the folder given, with any further arguments as CMake options.
build() {
    cmake -S . -B "$1" -G Ninja --log-level=WARNING "${@:2}"
    cmake --build "$1"
}
