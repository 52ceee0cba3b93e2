# Shared by the other scripts. Source it, then call `set_up run`, `set_up test` or `set_up lint`.
# Each level includes the one before it.
#
#   PYTHON                  interpreter for the virtual environment (default: python3)
#   SKIP_SYSTEM_PACKAGES=1  the compiler and libraries come from somewhere other than apt

root=$(cd "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")/.." && pwd)
venv=$root/build/venv
native=$root/build/native

run_packages=(g++ cmake ninja-build pkg-config libssl-dev libsimgrid-dev libboost-dev
  libopenmpi-dev openmpi-bin libmpich-dev mpich libmpfr-dev libgmp-dev nlohmann-json3-dev
  python3-venv python3-dev)
test_packages=(
  libgtest-dev binutils gfortran make                    # native tests, nm, Fortran, a makefile
  hpcc lammps lammps-examples scalapack-mpi-test         # programs that run under the shim
  python3-h5py-mpi libpnetcdf-dev                        # libraries of collective I/O
  libcoarrays-openmpi-dev libcaf-openmpi-3               # Fortran coarrays, on one-sided calls
  tcpdump iproute2 util-linux                            # captures under unshare; taskset
  chromium                                               # opens report.html
  android-libboringssl-dev libsodium-dev libcrypto++-dev # hear bench-gcm
)

say() { echo "hearsim: $*" >&2; }
die() { say "$@"; exit 1; }

install_system_packages() {
  # Without dpkg the names above mean nothing; CMake then reports what is missing.
  if [[ -n ${SKIP_SYSTEM_PACKAGES:-} ]] || ! command -v dpkg-query >/dev/null; then return; fi

  local installed package missing=() as_root=()
  installed=$(dpkg-query -W -f '${Package}=${db:Status-Status}\n' "$@" 2>/dev/null || true)
  for package; do
    grep -qxF "$package=installed" <<<"$installed" || missing+=("$package")
  done
  if ((${#missing[@]} == 0)); then return; fi

  local remedy="apt-get update && apt-get install ${missing[*]}"
  if ((EUID == 0)); then
    say "installing ${missing[*]}"
  elif command -v sudo >/dev/null; then
    say "using sudo to install ${missing[*]}"
    as_root=(sudo)
  else
    die "system packages are missing. Run as root: $remedy"
  fi
  # One unreachable source fails the update, yet the packages may well be installable.
  "${as_root[@]}" apt-get update -qq || true
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -qq -y --no-install-recommends "${missing[@]}" ||
    die "could not install system packages. Run as root: $remedy"
}

create_venv() {
  # A virtual environment and a CMake cache hold absolute paths, so a moved checkout starts anew.
  local stamp=$venv/checkout python=${PYTHON:-python3}
  if [[ -x $venv/bin/python && -f $stamp && $(<"$stamp") == "$root" ]]; then return; fi

  "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' ||
    die "Python 3.11 or later is needed. Name one with PYTHON=/path/to/python3"
  say "creating build/venv"
  rm -rf "$native/CMakeCache.txt"
  "$python" -m venv --clear "$venv"
  local site
  site=$("$venv/bin/python" -c 'import sysconfig; print(sysconfig.get_path("purelib"))')
  echo "$root/python" >"$site/hearsim.pth"
  echo "$root" >"$stamp"
}

install_python_packages() {
  local group=$1 stamp=$venv/requirements-$1.txt wanted
  if [[ $stamp -nt $root/pyproject.toml ]]; then return; fi

  wanted=$("$venv/bin/python" "$root/scripts/requirements.py" "$group")
  if [[ ! -f $stamp || $(<"$stamp") != "$wanted" ]]; then
    say "installing Python packages ($group)"
    local requirements
    mapfile -t requirements <<<"$wanted"
    "$venv/bin/python" -m pip install --quiet --disable-pip-version-check "${requirements[@]}"
  fi
  echo "$wanted" >"$stamp"
}

# Shows a command's output only if it fails.
quietly() {
  local output
  output=$("$@" 2>&1) || { echo "$output"; return 1; }
}

build_native() {
  local checks=$1 target=$2
  # SST may have been installed, moved or removed since the last build.
  local sst_config built_with
  built_with=$(sed -n 's/^SST_CONFIG:[A-Z]*=//p' "$native/CMakeCache.txt" 2>/dev/null || true)
  sst_config=$(command -v sst-config || command -v "$built_with" || echo SST_CONFIG-NOTFOUND)
  if [[ -n $built_with && $sst_config != "$built_with" ]]; then
    rm -rf "$root/python/hearsim/libexec/sst"
    quietly cmake -S "$root" -B "$native" -DSST_CONFIG:FILEPATH="$sst_config"
  fi
  # Tests and -Werror stay on once asked for, so that run and test share one build.
  if [[ ! -f $native/build.ninja || ! -f $native/CMakeCache.txt ]] ||
    { [[ $checks == ON ]] && ! grep -qx 'HEAR_TESTS:BOOL=ON' "$native/CMakeCache.txt"; }; then
    say "configuring build/native"
    quietly cmake -S "$root" -B "$native" -G Ninja -DCMAKE_BUILD_TYPE=Release \
      -DCMAKE_EXPORT_COMPILE_COMMANDS=ON -DPython_EXECUTABLE="$venv/bin/python" \
      -DHEAR_PYTHON=ON -DHEAR_TESTS="$checks" -DHEAR_WERROR="$checks" ||
      { rm -f "$native/build.ninja"; die "CMake could not configure the build"; }
  fi
  if [[ $(ninja -C "$native" -n "$target" 2>&1) != *"no work to do"* ]]; then
    cmake --build "$native" --target "$target" --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}" |
      { grep --line-buffered -vE 'no work to do|Re-checking globbed' || true; }
  fi
  quietly cmake --install "$native" --component python --prefix "$root/python"
}

set_up() {
  local groups packages=("${run_packages[@]}" "${test_packages[@]}") checks=ON target=all group
  case $1 in
    run) groups=(run) packages=("${run_packages[@]}") checks=OFF target=hear_python ;;
    test) groups=(run test) ;;
    lint) groups=(run test lint) ;;
  esac
  mkdir -p "$root/build"
  {
    flock --nonblock 9 || { say "waiting for another build in this checkout"; flock 9; }
    install_system_packages "${packages[@]}"
    create_venv
    for group in "${groups[@]}"; do install_python_packages "$group"; done
    build_native "$checks" "$target"
  } 9>"$root/build/lock" >&2 </dev/null
}

# Runs a command in a network namespace of its own.
on_loopback_alone() {
  local isolate=(unshare --net)
  ((EUID == 0)) || isolate+=(--map-root-user)
  "${isolate[@]}" sh -c 'ip link set lo up && exec "$@"' sh "$@"
}

# For the checks that build without Python, each in a folder of its own.

set_up_packages() {
  mkdir -p "$root/build"
  { flock 9 && install_system_packages "$@"; } 9>"$root/build/packages.lock" >&2 </dev/null
}

configure_tests() {
  local folder=$1
  shift
  if grep -qsxF "CMAKE_HOME_DIRECTORY:INTERNAL=$root" "$folder/CMakeCache.txt" &&
    [[ -f $folder/build.ninja ]]; then return; fi
  say "configuring ${folder#"$root"/}"
  quietly cmake --fresh -S "$root" -B "$folder" -G Ninja -DHEAR_TESTS=ON "$@" ||
    { rm -f "$folder/build.ninja"; die "CMake could not configure the build"; }
}

build_targets() {
  cmake --build "$1" --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}" --target "${@:2}"
}

run_ctest() {
  ctest --test-dir "$1" --output-on-failure --no-tests=error \
    --parallel "${CTEST_PARALLEL_LEVEL:-$(nproc)}" "${@:2}"
}
