# Loaded by every bats file. BUILD is the build directory, by default build/ in the repository.
bats_require_minimum_version 1.5.0

ROOT=$(realpath "${BASH_SOURCE[0]%/*}/..")
BUILD=$(realpath -m "${BUILD:-$ROOT/build}")
export ROOT BUILD SHIM=$BUILD/libcoshim.so

# fail LINE...: fails the test and says why.
fail() {
  printf '%s\n' "$@" >&2
  return 1
}

# retry COMMAND...: until it succeeds, for about 20 s.
retry() {
  local end=$((SECONDS + 20))
  until "$@"; do
    ((SECONDS < end)) || fail "never succeeded: $*" || return
    sleep 0.05
  done
}

# largest_stat NAME FILE...: the largest value of a counter in COSHIM_STATS files.
largest_stat() {
  awk -v name="$1" '$1 == name { found = 1; if ($2 > most) most = $2 }
    END { if (!found) exit 1; print most + 0 }' "${@:2}"
}
