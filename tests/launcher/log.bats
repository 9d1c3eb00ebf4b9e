#!/usr/bin/env bats
load launcher

threaded() {
  compile threaded '#include <pthread.h>
    void* body(void* unused) { return unused; }
    int main() { pthread_t t; return pthread_create(&t, 0, body, 0) || pthread_join(t, 0); }' -pthread
}

@test "--log appends to a file, from whichever folder the program is in" {
  threaded
  echo earlier >log
  run -0 coshim --verbose --log=log env -C / "$PWD/threaded"
  [[ $output != *coroutines* ]]
  [ "$(head -n 1 log)" = earlier ]
  grep -q '^coshim: threads run as coroutines' log
}

@test "a bad setting is reported in the log" {
  run -0 env COSHIM_LOOPS=junk COSHIM_LOG=log.%p LD_PRELOAD="$SHIM" true
  [ -z "$output" ]
  grep -q '^coshim: ignoring COSHIM_LOOPS' log.[0-9]*
}

@test "the launcher refuses a log that cannot be written, and the library falls back on stderr" {
  run -125 coshim --log=missing/log true
  says "cannot write messages to"
  run -0 env COSHIM_LOOPS=junk COSHIM_LOG=missing/log LD_PRELOAD="$SHIM" true
  says "ignoring COSHIM_LOOPS"
}

@test "--log=syslog sends to /dev/log" {
  unshare -rm mount -t tmpfs none /dev || skip "needs a mount namespace"
  threaded
  local type
  for type in DGRAM STREAM; do
    # In an empty /dev of its own, so that the machine's log gets nothing.
    run -0 timeout 20 unshare -rm sh -c 'mount -t tmpfs none /dev && exec "$@"' - python3 -c '
import socket, subprocess, sys
log = socket.socket(socket.AF_UNIX, getattr(socket, "SOCK_" + sys.argv[1]))
log.bind("/dev/log")
if sys.argv[1] == "STREAM":
    log.listen()
subprocess.run(sys.argv[2:], check=True)
print((log.accept()[0] if sys.argv[1] == "STREAM" else log).recv(1024).decode().rstrip("\0"))
' "$type" "$BUILD/coshim" --verbose --log=syslog ./threaded
    [[ ${lines[-1]} =~ ^'<29>coshim['[0-9]+']: threads run as coroutines' ]]
  done
}
