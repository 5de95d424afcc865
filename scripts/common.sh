# shellcheck shell=bash
# What the scripts share: getting packages and the Python references, and configuring a build.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

is_installed() {
    [[ $(dpkg-query --show --showformat='${db:Status-Status}\n' "$1" 2>/dev/null) == installed* ]]
}

# Prints the package to install for each line of the given levels that nothing installed satisfies.
missing_packages() {
    local line name
    while read -ra line; do
        [[ " $* " == *" ${line[0]:-#} "* ]] || continue
        for name in "${line[@]:1}"; do
            is_installed "$name" && continue 2
        done
        echo "${line[1]}"
    done <"$root/scripts/packages.txt"
}

# Installs what is missing of the given levels of packages.txt.
install_packages() {
    local missing as_root=()
    mapfile -t missing < <(missing_packages "$@")
    ((${#missing[@]})) || return 0
    if ! command -v apt-get >/dev/null; then
        echo "This is not Debian or Ubuntu, so nothing is installed. Tenon needs this system's packages for:"
        printf '  %s\n' "${missing[@]}"
        return 0
    fi
    echo "Installing: ${missing[*]}"
    if ((EUID != 0)); then
        if ! command -v sudo >/dev/null; then
            echo "There is no sudo. As root, run: apt-get update && apt-get install ${missing[*]}" >&2
            return 1
        fi
        as_root=(sudo)
    fi
    "${as_root[@]}" apt-get update -qq || echo "Some package lists could not be updated; going on with the rest."
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "${missing[@]}"
}

# Brings .venv up to requirements.txt.
install_python_references() {
    local pip=("$root/.venv/bin/python" -m pip install --quiet --disable-pip-version-check --only-binary :all:
        --requirement "$root/scripts/requirements.txt")
    "${pip[@]}" --no-index 2>/dev/null && return 0
    echo "Installing into .venv: $(grep -v '^#' "$root/scripts/requirements.txt" | xargs)"
    python3 -m venv "$root/.venv" && "${pip[@]}"
}

# Lets the Debian root in $1 reach packages as this system does.
share_apt_settings() {
    apt-config dump Acquire::http Acquire::Check-Date Acquire::Check-Valid-Until >"$1/etc/apt/apt.conf.d/99outer"
}

cores() {
    env -u OMP_NUM_THREADS nproc 2>/dev/null || getconf _NPROCESSORS_ONLN
}

# Runs the tests of the build folder given first, with the arguments for ctest after it.
run_tests() {
    local log=$1/Testing/Temporary/LastTest.log skipped
    ctest --test-dir "$1" --parallel "$(cores)" --output-on-failure --no-tests=error --timeout 900 "${@:2}" || return
    # ctest shows whole programs alone. cmocka names a skipped case twice.
    skipped=$(awk '/^[0-9]+\/[0-9]+ Test: / { test = $3 } /^\[  SKIPPED \] [a-zA-Z_]/ && !seen[test $0]++' "$log" | wc -l)
    ((skipped == 0)) || echo "$skipped cases were skipped, wholly or in part. $log names them."
}

# Configures the build folder given first, with the CMake arguments after it.
configure() {
    command -v ninja >/dev/null && export CMAKE_GENERATOR=${CMAKE_GENERATOR:-Ninja}
    cmake -S "$root" -B "$1" --log-level=WARNING "${@:2}"
}
