#!/usr/bin/env bats
# Processes that are hard or impossible to inspect. The helpers set pid, port and client.
# shellcheck disable=SC2154,SC2016,SC2030,SC2031
load inspect

# refused TEXT: every command fails for $pid, and says so.
refused() {
  local command
  for command in ps stacks stats top; do
    run -125 coshim "$command" "$pid"
    says "$1"
  done
}

runs() { [[ $(<"/proc/$pid/comm") == "$1" ]]; }

@test "a process that is gone" {
  background true
  wait "$pid"
  refused "there is no process $pid"
}

@test "a process that has exited but has not been waited for" {
  mkfifo go
  background bash -c 'read -r <go & echo $! >child; exec sleep 60'
  retry runs sleep
  echo >go
  pid=$(<child)
  retry in_state Z
  refused "process $pid has exited"
}

@test "a process that is not shimmed" {
  background sleep 60
  retry runs sleep
  refused "process $pid (sleep) is not running under coshim"
}

@test "a process that may not be read" {
  compile private '#include <sys/prctl.h>
    #include <unistd.h>
    int main() { prctl(PR_SET_DUMPABLE, 0); prctl(PR_SET_NAME, "hidden"); pause(); }'
  background "$BUILD/coshim" ./private
  retry runs hidden
  local without=()
  ((EUID != 0)) || without=(setpriv --bounding-set=-all --inh-caps=-all)
  run -125 timeout 20 "${without[@]}" "$BUILD/coshim" stacks "$pid"
  says "not permitted to read process $pid"
}

@test "a process that runs another version" {
  local release
  release=$(coshim --version | cut -d' ' -f2)
  python3 - "$SHIM" "$release" <<'END'
import sys
old = b"\3\0\0\0" + sys.argv[2].encode().ljust(28, b"\0")
library = open(sys.argv[1], "rb").read()
assert library.count(old) == 1
open("other.so", "wb").write(library.replace(old, b"\4\0\0\0" + b"9.9".ljust(28, b"\0")))
END
  background env LD_PRELOAD=./other.so "$THREADED"
  retry find_port
  refused "runs another version of coshim (9.9), which this one ($release) cannot read"
}

@test "an idle process says so" {
  background "$BUILD/coshim" sleep 60
  retry holds stats '.program == "sleep" and .mode == "idle"'
  holds ps '.coroutines == []'
  run -0 coshim stacks "$pid"
  says "is idle, with no coroutines: coshim has started no thread"
}

@test "a native process gives its reason, also when its first thread has ended" {
  compile early '#include <pthread.h>
    #include <signal.h>
    #include <unistd.h>
    int main() {
      pthread_t second;
      timer_t timer; struct sigevent event = {.sigev_notify = SIGEV_THREAD};
      timer_create(CLOCK_MONOTONIC, &event, &timer);
      pthread_create(&second, 0, (void*)pause, 0);
      pthread_exit(0);
    }' -pthread
  background "$BUILD/coshim" ./early
  retry in_state SZ
  local reason
  reason=$(sed 's/^coshim: //' log)
  holds stats '.mode == "native" and .reason == $reason' --arg reason "$reason"
  run -0 coshim ps "$pid"
  says "is native, with no coroutines: $reason"
}

@test "a stripped library under another name, and files that have been replaced" {
  strip -o renamed.so "$SHIM"
  cp "$THREADED" program
  background env LD_PRELOAD=./renamed.so ./program 1
  retry find_port
  rm program renamed.so
  cp /bin/true program
  cp /bin/true renamed.so
  waiting 2
  run -0 coshim stacks --folded "$pid"
  shows ';play;sleeper;.* 1$'
}

@test "a process in its own pid, mount and time namespaces" {
  local inside=(unshare --map-root-user --pid --mount --time --monotonic=100000 --kill-child)
  "${inside[@]}" true || skip "namespaces cannot be made here"
  mkdir private
  background "${inside[@]}" sh -c 'mount -t tmpfs none private && cp "$0" private/inner &&
    exec "$1" private/inner 1 spinner' "$THREADED" "$BUILD/coshim"
  find_child() { child=$(tr -d " " <"/proc/$pid/task/$pid/children") && pid=$child runs inner; }
  retry find_child
  pid=$child
  waiting 2
  row inner '.id == 1'
  row sleeper '.seconds < 100 and .wait.seconds_left > 900 and .wait.seconds_left <= 1000'
  run -0 coshim stacks --folded "$pid"
  shows ';play;spinner 1$'
}

@test "bad arguments are named" {
  run -125 coshim ps
  says "PID is required"
  run -125 coshim ps 12x
  says "PID must be a number from 1 to 2147483647, not '12x'"
  run -125 coshim stats 0
  says "PID must be a number"
  run -125 coshim stacks --json --folded $$
  says "excludes"
  run -125 coshim top --interval=nan $$
  says "--interval, in seconds, must be a number from 0.01"
  run -125 coshim top --count=-1 $$
  says "--count must be a number"
  run -125 coshim top --count=0 $$
  says "--count must be a number from 1"
  run -125 coshim ps --sort=size $$
  says "'size' is not one of cpu, id"
  run -125 coshim top -n 1 $$
  says "unknown option -n"
  run -125 coshim ps $$ 77
  says "one PID is expected, and there is also 77"
  run -125 coshim ps -- $$
  says "is not running under coshim"
}
