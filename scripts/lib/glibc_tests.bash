# The suite "glibc" of scripts/conformance: the tests in nptl/ and sysdeps/pthread/ of the installed libc's source.

GLIBC=$BUILD/conformance/glibc

glibc_make() { make -C "$GLIBC/source/nptl" -f "$ROOT/scripts/lib/glibc_tests.mk" -rs "objpfx=$GLIBC/out/" "$@"; }

fetch_glibc() {
  local version package=$GLIBC/package/usr/src/glibc
  version=$(dpkg-query -W -f '${Version}' libc6:amd64)
  [[ ! -f $GLIBC/$version ]] || return 0
  rm -rf "$GLIBC"
  unpack_package "glibc-source=$version" "$GLIBC/package" ||
    die "apt has no source for the installed libc6, $version: run apt-get update, or upgrade it"
  mkdir -p "$GLIBC"/{source,out/support}
  tar -xf "$package"/glibc-*.tar.xz -C "$GLIBC/source" --strip-components=1
  rm -r "$GLIBC/package"
  truncate -s 0 "$GLIBC"/source/{Makeconfig,Rules} "$GLIBC/$version"
}

# glibc_cases PATTERN: builds the tests that match, and prints their names.
glibc_cases() {
  local names
  fetch_glibc
  mapfile -t names < <(glibc_make list | matching "$1")
  ((${#names[@]} > 0)) || return 0
  printf '%s.sh\n' "${names[@]/#/$GLIBC/out/}" | {
    mapfile -t targets
    glibc_make --keep-going --jobs "$JOBS" "${targets[@]}" >"$GLIBC/build.log" 2>&1
  } || true # One that does not build is reported with those that fail natively.
  printf '%s\n' "${names[@]}"
}

# glibc_case NAME [VARIABLE=VALUE]...
glibc_case() {
  [[ -f $GLIBC/out/$1.sh ]] || { echo "It does not build outside glibc: see $GLIBC/build.log" && return 1; }
  limited 300 TIMEOUTFACTOR="${TIMEOUTFACTOR:-4}" "${@:2}" sh "$GLIBC/out/$1.sh"
}
