# Installing, building and running steps side by side, for the scripts that source this from the
# project's root. Two of those may run at once, so each change to the machine takes a lock.

# environment.yml has conda-forge's names for these.
build_packages=(
    bison cmake flex g++ gcc ninja-build pkg-config
    libdeflate-dev libgsl-dev libhdf5-dev libjson-c-dev liblapacke-dev libopenblas-serial-dev
    libpopt-dev libsleef-dev libsuitesparse-dev libsundials-dev libxxhash-dev rapidjson-dev
    zlib1g-dev
)
test_packages=(
    chromium fish groff-base libcmocka-dev libopenmpi-dev lld make openmpi-bin python3-dev
    python3-venv qemu-user time zsh
)

# Where other systems' roots and conda's environments are kept.
systems=$(realpath -m "${MCMCC_SYSTEMS:-build-systems}")

# Whether the environment of environment.yml is active.
in_conda() {
    [ -f "${CONDA_PREFIX:-/nowhere}/include/cvodes/cvodes.h" ]
}

# Installs those of the Debian packages named that are missing.
install_packages() (
    if in_conda; then
        return
    elif ! command -v apt-get >/dev/null; then
        echo "This is not Debian or Ubuntu. Use environment.yml, or install the equivalents of: $*" >&2
        return
    fi
    exec 9<scripts/common.sh
    flock 9
    local package missing=() as_root=()
    for package in "$@"; do
        dpkg-query -W -f '${db:Status-Status}\n' "$package" 2>/dev/null |
            grep -qx installed || missing+=("$package")
    done
    [ ${#missing[@]} -gt 0 ] || return 0
    [ "$(id -u)" -eq 0 ] || as_root=(sudo)
    echo "Installing ${missing[*]}" >&2
    "${as_root[@]}" apt-get update -qq 9<&-
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get install -y -qq --no-install-recommends "${missing[@]}" 9<&-
)

# Installs a dependency group of pyproject.toml into .venv, unless that was done since it changed.
# Most of the modules are never imported, so none is compiled ahead.
install_python_group() (
    exec 9<pyproject.toml
    flock 9
    local record=".venv/installed-$1.toml"
    cmp -s pyproject.toml "$record" && return
    install_packages python3 python3-venv
    [ -x .venv/bin/pip ] || python3 -m venv .venv
    .venv/bin/pip install -q --no-compile 'pip>=25.1'
    .venv/bin/pip install -q --no-compile --group "$1"
    cp pyproject.toml "$record"
)

# Makes the environment of environment.yml in the folder given, with any further packages named,
# unless that was done since they changed.
create_environment() {
    local record=$1/requested
    cmp -s <(cat environment.yml && echo "${@:2}") "$record" && return
    rm -rf "$1"
    # Otherwise some libraries would need a processor as new as this one.
    CONDA_OVERRIDE_ARCHSPEC=$(uname -m) \
        micromamba create --yes --quiet --prefix "$1" --file environment.yml "${@:2}"
    (cat environment.yml && echo "${@:2}") >"$record"
}

usage() {
    echo "usage: $1" >&2
    exit 2
}

# Builds in the folder given, with any further arguments as CMake options.
build() {
    build_target all "$@"
}

build_target() (
    local target=$1
    shift
    mkdir -p "$1"
    exec 9<"$1"
    flock 9
    cmake -S . -B "$1" -G Ninja --log-level=WARNING "${@:2}"
    cmake --build "$1" --target "$target"
)

# Runs a command with the time that nothing else wants.
when_idle() {
    renice --priority 19 --pid $BASHPID >/dev/null
    "$@"
}

steps=()
has_failed=0

# Runs a command, and says how it ended. A failure does not stop the script before finish_steps.
run_step() {
    local began=$SECONDS status
    # Left of ||, a function would go on after a command of it had failed.
    set +e
    (
        set -e
        steps=() has_failed=0
        "$@"
    )
    status=$?
    set -e
    if [ $status -eq 0 ]; then
        echo "== passed in $((SECONDS - began)) s: $*"
    else
        echo "== FAILED with status $status: $*"
        has_failed=1
    fi
}

# Runs a step in the background. Its output is held until it ends, so that none is mixed.
start_step() {
    (
        # Bash has a background command ignore Ctrl-C, and so would everything that it starts.
        trap - INT QUIT
        local log
        log=$(mktemp)
        run_step "$@" >"$log" 2>&1
        cat "$log"
        rm "$log"
        exit $has_failed
    ) &
    steps+=($!)
}

# Waits for all the steps, and fails if any did.
finish_steps() {
    local step
    for step in "${steps[@]}"; do
        wait "$step" || has_failed=1
    done
    steps=()
    return $has_failed
}
