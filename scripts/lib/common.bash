# Sourced by the scripts: installs what is missing, and builds. BUILD overrides the build directory.

ROOT=$(realpath "${BASH_SOURCE[0]%/*}/../..")
BUILD=$(realpath -m "${BUILD:-$ROOT/build}")
export BUILD PATH=$PATH:/usr/sbin

die() {
  echo "${0##*/}: $*" >&2
  exit 1
}

# packages_of GROUP...
packages_of() {
  awk -v groups=" $* " 'NF && index(groups, " " $1 " ") { for (i = 2; i <= NF; i++) print $i }' \
    "$ROOT/scripts/packages.txt" | sort -u
}

# Runs apt-get as root. The packages' install scripts find no_services/ first in their PATH, so that a
# server installed for a test is neither started nor enabled, and no file of the system is swapped for that.
apt_get() {
  local as_root=()
  ((EUID == 0)) || as_root=(sudo)
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive timeout --foreground 1200 apt-get -qq -y \
    -o DPkg::Lock::Timeout=300 -o "DPkg::Path=$ROOT/scripts/lib/no_services:/usr/sbin:/usr/bin:/sbin:/bin" "$@"
}

# install_packages GROUP...
install_packages() {
  local wanted missing
  mapfile -t wanted < <(packages_of "$@")
  if ! command -v dpkg-query >/dev/null; then
    echo "This is not Debian or Ubuntu: assuming that the equivalents of these are installed: ${wanted[*]}" >&2
    return
  fi
  mapfile -t missing < <(printf '%s\n' "${wanted[@]}" | grep -vxFf <(
    dpkg-query -W -f '${db:Status-Status} ${Package}\n' | sed -n 's/^installed //p'
  ))
  ((${#missing[@]} > 0)) || return 0
  ((EUID == 0)) || command -v sudo >/dev/null || die "there is no sudo: as root, run apt-get install ${missing[*]}"

  echo "Installing ${missing[*]}"
  local install=(install --no-install-recommends "${missing[@]}")
  # The package lists are absent if the dry run fails, and may be stale if the real one does.
  if ! { apt-get --simulate "${install[@]}" &>/dev/null && apt_get "${install[@]}"; }; then
    apt_get update || echo "Some package lists could not be updated: trying with those that there are" >&2
    apt_get "${install[@]}" || die "cannot install ${missing[*]}"
  fi
}

# configure [CMAKE OPTION]...: a directory that exists keeps its generator.
configure() {
  CMAKE_GENERATOR=Ninja timeout --foreground 300 cmake -S "$ROOT" -B "$BUILD" --log-level=WARNING "$@" >/dev/null
}

# build [TARGET]...
build() {
  timeout --foreground 1200 cmake --build "$BUILD" --parallel "$(nproc)" --target "${@:-all}"
}
