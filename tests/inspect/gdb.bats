#!/usr/bin/env bats
# gdb, with and without the script. The helpers set pid, port and client.
# shellcheck disable=SC2154
load inspect

# debug ARGUMENT...: libc's own debug information would only take time.
debug() { timeout 60 gdb -q -nx -batch -iex 'set debug-file-directory /nonexistent' "$@" 2>&1; }

# frames NAME...: the last `run` has a backtrace with these functions one after the other.
frames() {
  local names
  names=$(sed -nE 's/^#[0-9]+ +(0x[0-9a-f]+ in )?([^ ]+) .*/\2/p' <<<"$output" | paste -sd ' ')
  [[ " $names " == *" $* "* ]] || fail "expected frames: $*" "got: $output"
}

# crash LINE STATUS: has the server die, and sets core.
crash() {
  local status=0
  echo "$1" >&"$client"
  wait "$pid" || status=$?
  [ "$status" = "$2" ]
  core=$(compgen -G 'core*')
}

allow_core_files() {
  [[ $(</proc/sys/kernel/core_pattern) == core* ]] && ulimit -c unlimited && return
  skip "core files do not go to the working directory here"
}

@test "the script lists and traces the threads of a live server, which carries on" {
  serve "$THREADED" forwards backwards spinner trapper
  connect
  waiting 5
  run -0 debug -p "$pid" -x "$SCRIPT" -ex 'coshim ps' -ex "coshim bt $(id_of client) full" \
    -ex 'coshim bt all' -ex 'coshim bt 1' -ex "coshim apply $(id_of trapper) frame"
  shows "^ *$(id_of forwards) +forwards +waiting: futex 0x[0-9a-f]+ <second_lock>$"
  shows "buffer = \"hello $client"
  shows '^There is no coroutine 1.$'
  frames next_request serve
  frames lock_both backwards play
  frames spinner play
  frames trapper play
  lacks 'coshim::|Python Exception'
  echoes
}

@test "the script traces connections whose frames are copied out, live and in a core file" {
  for program in "$ITERATIVE" "${ITERATIVE}_with_frame_pointers"; do
    serve "$program"
    connect
    local first=$client
    connect
    echo z >&"$client"
    connect
    waiting 3
    run -0 debug -p "$pid" -x "$SCRIPT" -ex 'coshim ps' -ex 'coshim bt 1 full' -ex 'gcore dump'
    shows '^ +2 .* waiting: sleep$'
    shows "buffer = \"hello $first"
    frames next_request serve accept_loop main
    run -0 debug "$program" dump -x "$SCRIPT" -ex 'coshim bt all'
    frames doze serve accept_loop main
    lacks 'coshim::|Python Exception|\?\?'
    client=$first echoes
  done
}

@test "the script, loaded with the library, leads gdb's own backtrace out of a stub" {
  cp "$BUILD/coshim" "$SHIM" .
  cp "$SCRIPT" libcoshim.so-gdb.py
  BUILD=$PWD serve --overlap=always "${ITERATIVE}_pausing"
  connect
  echo p >&"$client"
  retry holds ps '.coroutines[0].wait.reason == "pause"'
  run -0 debug -iex "set auto-load safe-path $(pwd -P)" -p "$pid" -ex bt
  shows '^#1 .* pause '
  frames pause serve accept_loop main
}

@test "a fault gives the usual signal, core file and backtrace" {
  allow_core_files
  serve "$THREADED" 1
  connect
  waiting 3
  crash '!S' 139
  run -0 debug "$THREADED" "$core" -ex bt
  says "Program terminated with signal SIGSEGV"
  shows '^#0 .* crash '
  frames crash serve
  run -0 debug "$THREADED" "$core" -x "$SCRIPT" -ex "coshim bt $(id_of sleeper)"
  frames sleep sleeper play
}

@test "so does abort in a thread" {
  allow_core_files
  serve "$THREADED"
  connect
  crash '!A' 134
  run -0 debug "$THREADED" "$core" -ex bt
  shows '^#0 .* from .*libc.so'
  frames raise abort crash serve
}

@test "so does abort in a connection" {
  allow_core_files
  serve "$ITERATIVE"
  connect
  local older=$client
  connect
  # The process ends only when the older connection has.
  echo '!' >&"$client"
  exec {older}>&-
  crash '' 134
  run -0 debug "$ITERATIVE" "$core" -ex bt
  shows '^#0 +(0x[0-9a-f]+ in )?[a-z_]+ '
  frames raise abort serve accept_loop main
}

@test "under the script, a program runs past the runtime's signals to a breakpoint" {
  run -0 debug -x "$SCRIPT" -ex 'set breakpoint pending on' -ex 'break long_sleeper' -ex run -ex bt \
    -ex 'coshim ps' -ex kill --args "$BUILD/coshim" --loops=1 "$THREADED" trapper spinner spinner long_sleeper
  frames long_sleeper play
  shows ' long_sleeper +running on thread [0-9]+$'
  lacks 'received signal'
}

@test "the script says when there is nothing to show" {
  run debug -x "$SCRIPT" -ex 'coshim ps' -ex 'coshim bt' -ex starti -ex 'coshim ps' /bin/true
  says "There is no process or core file."
  says "Usage: coshim bt ID|all"
  says "The process is not running under coshim."
}

@test "the script is installed, and under /usr also where gdb loads it by itself" {
  DESTDIR=$PWD/root cmake --install "$BUILD" --prefix /usr >/dev/null
  cmp "$SCRIPT" root/usr/share/coshim/coshim-gdb.py
  local library
  library=$(cd root && find usr -name libcoshim.so)
  cmp "$SCRIPT" "root/usr/share/gdb/auto-load/$library-gdb.py"
}
