#!/usr/bin/env bats
# ps, stacks, stats and top on a server with threads. The helpers set pid, port and client.
# shellcheck disable=SC2154,SC2016
load inspect

@test "ps gives each connection's descriptor and peer" {
  serve "$THREADED"
  connect
  waiting 2
  row threaded ".id == $pid and .wait.reason == \"accept\" and .wait.local == \"127.0.0.1:$port\""
  row client ".wait | .reason == \"read\" and .kind == \"tcp\" and .peer == \"$(client_address)\""
  row client '.seconds >= 0 and .seconds < 60 and .wait.seconds_left == null'
  run -0 coshim ps "$pid"
  shows '^ +ID +NAME +STATE +FOR +WAITS FOR$'
  shows "^ *$(id_of client) +client +waiting +[0-9.]+m?s +read fd [0-9]+ tcp .* peer $(client_address)$"
}

@test "ps gives the time left on either clock, a join, and a call that blocks in the kernel" {
  serve "$THREADED" 2 long_sleeper timed_waiter joiner file_locker
  waiting 7
  retry holds ps 'any(.coroutines[]; .state == "blocked" and .wait.reason == "flock")'
  row sleeper '.wait | .reason == "sleep" and .seconds_left > 900 and .seconds_left <= 1000'
  row long_sleeper '.wait.seconds_left > 2147483547 and .wait.seconds_left <= 2147483647'
  row timed_waiter '.wait | .reason == "futex" and .seconds_left > 400 and .seconds_left <= 500'
  row joiner ".wait | .reason == \"join\" and .thread == $(id_of joined) and .seconds_left == null"
  row file_locker ".wait.local == \"$(pwd -P)/lock\""
}

@test "a deadlock shows who holds what, and where" {
  serve "$THREADED" forwards backwards
  retry holds ps '[.coroutines[] | select(.wait.reason == "mutex")] | length == 2'
  run -0 coshim ps "$pid"
  shows " forwards .* mutex second_lock held by $(id_of backwards)$"
  shows " backwards .* mutex first_lock held by $(id_of forwards)$"
  run -0 coshim stacks --folded "$pid"
  shows ';play;forwards;lock_both;.*mutex_lock.* 1$'
}

@test "stacks groups identical ones, with lines and inlined calls, and without the runtime's frames" {
  serve "$THREADED" 6
  connect
  waiting 8
  run -0 coshim stacks "$pid"
  [[ ${lines[0]} == "6 coroutines, waiting (sleep): "*" sleeper, ..." ]]
  shows "^  #[0-9]+ +next_request at .*/threaded.c:$(line_of 'the parked line' threaded.c) \(inlined\)$"
  shows "^  #[0-9]+ +serve at .*/threaded.c:$(line_of '= next_request' threaded.c)$"
  holds stacks '[.stacks[].count] == [6, 1, 1] and all(.stacks[]; .problem == null)'
  # The hook that the program called stands for libc's function.
  holds stacks '[.stacks[].frames[] | select(.module | test("libcoshim")) | .function] == ["read"]'
}

@test "stacks covers running, pre-empted, blocked and trapped threads, handlers and deep recursion" {
  serve --loops=1 "$THREADED" spinner spinner spinner caller file_locker trapper signalled deep
  waiting 4
  retry holds ps 'any(.coroutines[]; .wait.reason == "flock")'
  run -0 coshim stacks --folded "$pid"
  shows ';play;spinner 3$'
  shows ';play;caller(;.*)? 1$'
  shows ';play;file_locker;[^;]*flock 1$'
  shows ';play;trapper 1$'
  shows ';play;signalled;.*raise;.*;handler;.*sleep 1$'
  shows '^\[unknown\];recurse;recurse;.* 1$'
}

@test "C++ names are demangled" {
  c++ -x c++ - -o named -pthread <<<'#include <unistd.h>
    #include <thread>
    namespace shop { struct Till { void serve(int) { pause(); } }; }
    int main() { std::thread([] { shop::Till().serve(1); }).join(); }'
  background "$BUILD/coshim" ./named
  retry holds stacks 'any(.stacks[].frames[]; .function == "shop::Till::serve(int)" and .file == null)'
}

@test "10,000 coroutines are all listed and traced" {
  serve "$THREADED" 10000
  waiting 10001
  holds stacks '[.stacks[].count] == [10000, 1]'
  holds stats '.counters | .coroutines == 10001 and .kernel_threads < 100'
}

@test "stats agrees with itself in three formats, and with the file written at exit" {
  serve --stats=final "$THREADED" 3
  waiting 4
  holds stats '.mode == "threads" and .reason == null and .counters.coroutines == 4 and .counters.parks >= 4'
  run -0 coshim stats --prometheus "$pid"
  shows "^coshim_info\{pid=\"$pid\",program=\"threaded\",.*mode=\"threads\",reason=\"\"\} 1$"
  shows '^# TYPE coshim_coroutines gauge$'
  shows "^coshim_coroutines_started_total\{pid=\"$pid\"\} 4$"
  coshim stats "$pid" >live
  grep -qx 'coroutines_started 4' live
  kill "$pid"
  retry grep -q ^steals final
  diff <(cut -d' ' -f1 final) <(cut -d' ' -f1 live | grep -vx coroutines)
}

@test "top prints plain samples with rates, redraws a terminal, and ends with the process" {
  serve "$THREADED" ticker
  run -0 coshim top --interval 0.2 --count=2 "$pid"
  [ "$(grep -c "^threaded (pid $pid), mode threads$" <<<"$output")" = 2 ]
  shows '^parks +[0-9]+ +[1-9][0-9]*\.[0-9]$'
  lacks $'\e'
  TERM=xterm run -0 timeout 20 env script -qec "'$BUILD/coshim' top --interval=0.01 --count=2 $pid" /dev/null
  [ "$(grep -c $'\e\[H' <<<"$output")" = 3 ]

  local server=$pid
  background "$BUILD/coshim" top --interval=0.01 "$server"
  retry grep -q ^COUNTER log
  kill "$server"
  retry grep -q "process $server has exited" log
  wait "$pid"
}

@test "a name stays text in every format" {
  local name=$'a"\e[2J;\\\n\xff'
  cp "$THREADED" "$name"
  serve "./$name" 1
  waiting 2
  holds ps '.coroutines[0].name == "a\"\u001b[2J;\\\n\ufffd" and .program == .coroutines[0].name'
  for command in ps stacks 'stacks --json' 'stats --prometheus' 'top --count=1 --interval=0.01'; do
    # shellcheck disable=SC2086
    coshim $command "$pid" >printed
    run -1 env LC_ALL=C grep '[^ -~]' printed
  done
  run -0 coshim stats --prometheus "$pid"
  says 'program="a\"\\x1b[2J;\\\\x0a\\xff"'
}

@test "a stopped server can be read, and stays stopped" {
  serve "$THREADED" spinner
  connect
  waiting 2
  kill -STOP "$pid"
  retry in_state T
  run -0 coshim stacks --folded "$pid"
  shows ';play;spinner 1$'
  shows ';serve;next_request;.* 1$'
  holds ps '.coroutines | length == 3'
  holds stats '.counters.coroutines == 3'
  retry in_state T
  kill -CONT "$pid"
  echoes
}

# before_ptrace REQUEST STATEMENT: builds meddler.so, a preload that runs it before each such request.
before_ptrace() {
  compile meddler.so "#include <fcntl.h>
    #include <linux/ptrace.h>
    #include <signal.h>
    #include <sys/syscall.h>
    #include <unistd.h>
    long ptrace(int request, int pid, long address, long data) {
      if (request == $1) $2;
      return syscall(SYS_ptrace, request, pid, address, data);
    }" -shared -fPIC
}

@test "a call that begins just as its thread is stopped does not fail with EINTR" {
  before_ptrace PTRACE_INTERRUPT 'write(open("go", O_WRONLY), "1", 1), usleep(200000)'
  echo 0 >go
  serve "$THREADED" fragile
  retry grep -q semaphore log
  meddled() { timeout 20 env LD_PRELOAD=./meddler.so "$BUILD/coshim" stacks "$pid" && grep -q 1 go; }
  retry meddled
  retry grep -q result log
  grep -qx 'result EAGAIN' log
}

@test "an inspector that is killed while it has a thread stopped leaves the server running" {
  before_ptrace PTRACE_DETACH 'kill(getpid(), SIGKILL)'
  serve --loops=2 "$THREADED" spinner spinner spinner
  connect
  killed() {
    local status=0
    timeout 20 env LD_PRELOAD=./meddler.so "$BUILD/coshim" stacks "$pid" >/dev/null || status=$?
    ((status == 137))
  }
  for _ in {1..5}; do
    retry killed
    retry is_free
    echoes
  done
}

@test "threads that come and go do not upset it" {
  serve "$THREADED" breeder
  retry holds stats '.counters.coroutines_finished > 10'
  for _ in {1..5}; do
    holds ps ".coroutines[0].id == $pid and all(.coroutines[1:][]; .name == \"breeder\")"
    holds stacks 'any(.stacks[].frames[]; .function == "main")'
  done
}
