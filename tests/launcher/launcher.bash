# Loaded by the launcher's tests. bats sets output and stderr.
# shellcheck disable=SC2154
load ../helpers

setup() {
  cd "$BATS_TEST_TMPDIR" || return
  export XDG_CACHE_HOME=$BATS_TEST_TMPDIR/cache
}

coshim() { timeout 20 "${LAUNCHER:-$BUILD/coshim}" "$@"; }

# says TEXT: the last `run` printed it.
says() { [[ $output == *"$1"* ]] || fail "expected: $1" "got: $output"; }

# compile NAME SOURCE [FLAG]...: a C program or library in the working directory.
compile() { cc -w -x c - -o "$1" "${@:3}" <<<"$2"; }

# script NAME LINE...
script() {
  printf '%s\n' "${@:2}" >"$1"
  chmod +x "$1"
}

# loads_shim COMMAND...: the command, given a program, runs it with the library mapped.
loads_shim() { "$@" grep -q libcoshim.so /proc/self/maps; }

# runs_coroutines LAUNCHER: a threaded program's thread becomes a coroutine under it.
runs_coroutines() {
  compile threaded '#include <pthread.h>
    void* body(void* unused) { return unused; }
    int main() { pthread_t t; return pthread_create(&t, 0, body, 0) || pthread_join(t, 0); }' -pthread
  LAUNCHER=$1 coshim --stats=counters ./threaded
  (($(largest_stat coroutines_started counters) >= 1))
}
