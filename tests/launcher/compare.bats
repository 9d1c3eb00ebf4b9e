#!/usr/bin/env bats
# compare and check PID, with small servers. The verdict's arithmetic is in advice_test.cpp.
# shellcheck disable=SC2154,SC2016
load ../inspect/inspect

# A load that notes the server and whether it is shimmed, and makes one request.
LOAD='echo "$SERVER_PID" >>pids; grep -c libcoshim "/proc/$SERVER_PID/maps" | sed "s/^[1-9].*/1/" >>sides
  bash -c "exec 3<>/dev/tcp/127.0.0.1/$SERVER_PORT && echo hello >&3 && head -n 1 <&3"'

compare() { timeout 60 "$BUILD/coshim" compare --rounds=2 "$@"; }

nothing_left() {
  local each
  [ -s pids ]
  while read -r each; do [[ ! -e /proc/$each ]] || fail "$each is left" || return; done <pids
}

@test "compare alternates the sides, measures both, and reads the work done" {
  compare --json --count 'did ([\d,]+) things' --load "$LOAD; echo did 5 things, did 1,200 things" -- \
    "$THREADED" 200 >result 2>progress || grep 'no verdict: the server used too little CPU' progress
  [ "$(paste -sd '' sides)" = 010110 ]
  grep -q '^round 2 *native .* for 1200 units$' progress
  jq -e '(.rounds | length) == 2 and all(.rounds[]; .native.units == 1200 and .native.kernel_threads > 200) and
    .measures.kernel_threads.coshim.high < 50 and .measures.memory_mib.gain.mean > 1 and
    (.judgement | test("^20. threads on [0-9]+ kernel threads?$")) and .measures.cpu_us_per_unit != null' result
  nothing_left
}

@test "compare follows a daemon, counts the CPU time of its ended children, and stops all of it" {
  mkfifo ask answer
  script daemon '#!/bin/bash' 'setsid "$THREADED" & echo $! >>pids' \
    '(echo $BASHPID >>pids; read -r <ask; ./burn; echo >answer; sleep 60) &'
  compile burn '#include <time.h>
    int main() { while (clock() < CLOCKS_PER_SEC / 10) {} }'
  run -0 compare --count '(1)' --load 'echo >ask; read -r line <answer; echo 1' -- ./daemon
  shows '^CPU \(s\) +0\.(09|1)[0-9]* .* 0\.(09|1)[0-9]* '
  [[ ${lines[-1]} == "verdict: "* ]]
  nothing_left
}

@test "compare counts a page that processes share once, and no CPU time after the load" {
  compile sharer '#include <signal.h>
    #include <time.h>
    #include "tests/servers/iterative/listen.h"
    char used[32 << 20];
    // Waits for the load to be gone, and then works.
    int main() {
      for (int i = 0; i < sizeof used; i += 4096) used[i] = 1;
      const int listener = listen_on("0");
      for (int i = 0; i < 3; ++i) if (fork() == 0) pause();
      char load[16] = "";
      read(accept(listener, 0, 0), load, sizeof load - 1);
      while (kill(atoi(load), 0) == 0) usleep(1000);
      for (const clock_t began = clock(); clock() < began + CLOCKS_PER_SEC / 8;) {}
      pause();
    }' -D_GNU_SOURCE -I"$ROOT"
  compare --json --overlap=never --load 'bash -c "echo $$ >/dev/tcp/127.0.0.1/$SERVER_PORT"' -- ./sharer >result || true
  jq -e 'all(.rounds[][]; .memory_mib > 32 and .memory_mib < 48) and any(.rounds[][]; .cpu_seconds < 0.125)' result
}

@test "compare and check read a server whose main thread has ended" {
  compile headless '#include <pthread.h>
    #include "tests/servers/iterative/listen.h"
    char used[32 << 20];
    void* rest(void* unused) { for (;;) pause(); }
    int main() {
      pthread_t other;
      for (int i = 0; i < sizeof used; i += 4096) used[i] = 1;
      listen_on("0");
      pthread_create(&other, 0, rest, 0);
      pthread_exit(0);
    }' -D_GNU_SOURCE -I"$ROOT" -pthread
  compare --json --load true -- ./headless >result || true
  jq -e 'all(.rounds[][]; .memory_mib > 32) and .measures.kernel_threads.native.high == 1' result
  background ./headless
  retry in_state SZ
  run -0 coshim check --seconds=0.1 "$pid"
  shows '^Threads: +1 in 1 process'
}

@test "compare gives a verdict on a server whose workers retire, and counts their CPU time" {
  compile prefork '#include <sys/wait.h>
    #include <time.h>
    #include "tests/servers/iterative/listen.h"
    int main() {
      const int listener = listen_on("0");
      while (fork() != 0) wait(0);
      const int client = accept(listener, 0, 0);
      for (const clock_t began = clock(); clock() < began + CLOCKS_PER_SEC / 25;) {}
      return write(client, "done\n", 5) != 5;
    }' -D_GNU_SOURCE -I"$ROOT"
  compare --json --count '(1)' --load 'bash -c "for i in a b; do cat </dev/tcp/127.0.0.1/$SERVER_PORT; done" && echo 1' \
    -- ./prefork >result
  jq -e '.verdict != null and all(.rounds[][]; .cpu_seconds >= 0.06)' result
  # Older kernels forget an exit status once the parent has it.
  printf '6.15\n%s\n' "$(uname -r)" | sort -CV || return 0
  jq -e 'all(.rounds[][]; .processes_lost == 0)' result
}

@test "a failing server or load is named, with its last words" {
  run -125 compare --load true -- sh -c 'echo no such port; exit 3'
  says $'natively, the server exited with status 3 before the load began. It printed:\n  no such port'
  run -125 compare --load "$LOAD; echo refused >&2; exit 4" -- "$THREADED"
  says "natively, the load exited with status 4"
  says "  refused"
  run -125 compare --load "$LOAD"'; if grep -q 1 sides; then kill -KILL $SERVER_PID; fi' -- "$THREADED"
  says "under coshim, the server was killed by signal 9"
  run -125 compare --count '(\d+) requests' --load "$LOAD" -- "$THREADED"
  says "the load printed no plain number above 0 that --count matches"
  nothing_left
}

@test "compare shows the load's output, gives no verdict if a worker is lost under coshim, and refuses a shimmed command" {
  script master '#!/bin/bash' 'sleep 60 & echo $! >worker' '"$THREADED" & wait'
  run -125 compare --load 'if grep -q libcoshim /proc/$SERVER_PID/maps; then kill $(cat worker); echo 5 errors; fi' -- ./master
  says $'Under coshim:\n  5 errors'
  says "no verdict: 2 processes of the server ended under coshim, and none natively"
  lacks '^verdict'
  run -125 compare --load true -- "$BUILD/coshim" "$THREADED"
  says "give the native command"
}

@test "the death of a listener is an error, though its wrapper stays" {
  local disposition
  for disposition in - '""'; do
    script wrapper '#!/bin/bash' "trap $disposition CHLD" '"$THREADED" & echo $! >listener' 'exec sleep 60'
    run -125 compare --load 'kill -KILL $(cat listener)' -- ./wrapper
    says "natively, the server lost its listening process $(<listener) (threaded) during the load"
  done
}

@test "compare refuses a server whose children's CPU time is lost, or that never loads the library" {
  script careless '#!/bin/bash' 'sleep 60 & echo $! >worker' 'exec env --ignore-signal=CHLD "$THREADED"'
  run -125 compare --load 'kill $(cat worker)' -- ./careless
  says "CPU time cannot be measured: it does not wait for its children"
  run -125 compare --load true -- sh -c 'env -i "$THREADED"; true'
  says "threaded listens without having loaded the library"
}

@test "an interrupted or killed comparison leaves nothing running" {
  local signal
  for signal in 15 9; do
    rm -f busy
    background "$BUILD/coshim" compare --load "$LOAD"'; echo $$ >>pids; sleep 600 & echo $! >>pids; touch busy; wait' \
      -- "$THREADED"
    retry test -e busy
    kill "-$signal" "$pid"
    wait "$pid" || [ $? = $((128 + signal)) ]
    if ((signal == 9)); then retry nothing_left; else nothing_left; fi
  done
}

@test "compare refuses bad arguments before it starts anything" {
  run -125 coshim compare -- touch ran
  says "--load is required"
  run -125 compare --count '\d+' --load true -- touch ran
  says "needs a group"
  run -125 compare --count '(' --load true -- touch ran
  says "not a regular expression"
  run -125 coshim compare --rounds=1 --load true -- touch ran
  says "--rounds must be a number from 2"
  run -127 compare --load true -- ./missing
  [ ! -e ran ]
}

@test "check PID describes a native server, and forecasts nothing for an idle one" {
  background "$THREADED" 30 long_sleeper
  all_there() { [[ $(awk '$1 == "Threads:" { print $2 }' "/proc/$pid/status") == 32 ]] && in_state S; }
  retry all_there
  run -0 coshim check --seconds=0.2 "$pid"
  shows '^Threads: +32 in 1 process, 0 active$'
  shows '^Expect: +unknown$'
  background "$THREADED" ticker ticker robust
  retry find_port
  sees_tickers() {
    coshim check --json "$pid" --seconds=0.3 | jq -e '.figures.active_threads == 2 and .figures.switches > 0 and
      .figures.asleep_share > 0 and (.waits | test("asleep")) and (.in_the_way[0] | test("robust mutex"))'
  }
  retry sees_tickers
}

@test "check PID forecasts no gain from threads that would keep a kernel thread, lasting or not" {
  compile niced '#include <pthread.h>
    #include <stdlib.h>
    #include <unistd.h>
    void* body(void* turns) {
      nice(1);
      for (long left = (long)turns; left != 0; --left) usleep(200);
    }
    int main(int count, char** words) {
      for (pthread_t all[16];;) {
        for (int i = 0; i < 16; ++i) pthread_create(all + i, 0, body, (void*)atol(words[1]));
        for (int i = 0; i < 16; ++i) pthread_join(all[i], 0);
      }
    }' -pthread
  gains_nothing() {
    coshim check --json --seconds=0.3 "$pid" | jq -e '.expect == "no gain" and (.because | test("priority of their own"))'
  }
  local turns
  for turns in -1 50; do
    background ./niced "$turns"
    retry gains_nothing
    kill "$pid"
  done
}

@test "check PID sees the work of children that nobody waits for" {
  compile forker '#include <signal.h>
    #include <time.h>
    int main() {
      sigaction(SIGCHLD, &(struct sigaction){.sa_flags = SA_NOCLDWAIT}, 0);
      for (; fork() != 0; wait(0)) {}
      while (clock() < CLOCKS_PER_SEC / 100) {}
    }' -std=gnu89
  background ./forker
  sees_children() {
    coshim check --json --seconds=0.3 "$pid" | jq -e '(.because | test("short-lived processes")) and
      .figures.unaccounted_processes > 0 and .figures.ended_processes_share > 0.5'
  }
  retry sees_children
}

@test "check PID names a seccomp filter, a shimmed process and one that is gone" {
  compile filtered '#include <linux/filter.h>
    #include <linux/seccomp.h>
    #include <sys/prctl.h>
    int main() {
      struct sock_filter allow = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
      prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
      prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){1, &allow});
      pause();
    }' -std=gnu89
  background ./filtered
  retry grep -q '^Seccomp:.2' "/proc/$pid/status"
  run -0 coshim check --seconds=0.1 "$pid"
  says "In the way: it has a seccomp filter"
  background bash -c '"$0" "$1" & echo $! >child; wait' "$BUILD/coshim" "$THREADED"
  retry coshim stats --tree "$pid"
  started+=("$(<child)")
  run -125 coshim check "$pid"
  says "runs under coshim already"
  kill "$pid"
  wait "$pid" || true
  run -125 coshim check "$pid"
  says "there is no process $pid"
}
