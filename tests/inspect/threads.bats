#!/usr/bin/env bats
# ps, stacks, stats and top on a server with threads. The helpers set pid, port and client.
# shellcheck disable=SC2154,SC2016,SC2030,SC2031
load inspect

@test "ps gives each connection's descriptor and peer" {
  serve "$THREADED"
  connect
  waiting 2
  row threaded ".id == $pid and .wait.reason == \"accept\" and .wait.local == \"127.0.0.1:$port\""
  row client ".wait | .reason == \"read\" and .kind == \"tcp\" and .peer == \"$(client_address)\""
  row client '.seconds >= 0 and .seconds < 60 and .wait.seconds_left == null'
  run -0 coshim ps "$pid"
  shows '^ +ID +NAME +STATE +FOR +CPU +KTHREAD +WAITS FOR$'
  shows "^ *$(id_of client) +client +waiting +[0-9.]+m?s +[0-9]+ms +- +read fd [0-9]+ tcp .* peer $(client_address)$"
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
  run -0 coshim top --count=1 --interval=0.01 "$pid"
  shows " backwards .* mutex 0x[0-9a-f]+ held by $(id_of forwards)$"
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
  diff <(cut -d' ' -f1 final) <(cut -d' ' -f1 live | grep -vxE 'judgement|coroutines|loop_utilisation|run_queue_delay_us')
}

@test "top prints plain samples with rates, and ends with the process" {
  serve "$THREADED" ticker
  run -0 coshim top --interval 0.2 --count=2 "$pid"
  [ "$(grep -c "^threaded (pid $pid), mode threads$" <<<"$output")" = 2 ]
  shows '^parks +[0-9]+ +[1-9][0-9]*\.[0-9]$'
  lacks $'\e'

  local server=$pid
  background "$BUILD/coshim" top --interval=0.01 "$server"
  retry grep -q ^COUNTER log
  kill "$server"
  retry grep -q "process $server has exited" log
  wait "$pid"
}

@test "ps and top find the thread that spins, and show which threads hold a kernel thread" {
  serve "$THREADED" 3 spinner file_locker
  retry holds ps 'any(.coroutines[]; .name == "spinner" and .cpu_seconds > 0.2 and .kernel_thread != null) and
    any(.coroutines[]; .wait.reason == "flock")'
  row sleeper '.cpu_seconds < 0.1 and .kernel_thread == null'
  row file_locker '.cpu_seconds < 0.1 and .dedicated == null'
  [ -d "/proc/$pid/task/$(jq '.coroutines[] | select(.name == "file_locker").kernel_thread' ps.json)" ]
  run -0 coshim ps --sort ' CPU' "$pid"
  [[ ${lines[1]} == *" spinner "* ]]
  coshim top --count=1 --interval=0.5 "$pid" | grep -A1 %CPU | grep -E ' spinner .* [1-9][0-9]*\.[0-9] '
}

@test "top fits its terminal, follows a resize, sorts on s and quits on q" {
  serve "$THREADED" 40 spinner
  terminal() { tmux -S socket -f /dev/null "$@"; }
  on_screen() { terminal capture-pane -p >screen && grep -qE -- "$1" screen; }
  terminal new-session -d -x 100 -y 30 \
    "'$BUILD/coshim' top --interval=0.1 $pid; echo status \$? \$(stty -a | grep -o ' [-]*icanon'); sleep 60" 3>&-
  started+=("$(terminal display-message -p '#{pid}')")
  retry on_screen '^COUNTER'
  terminal resize-window -x 60 -y 12
  retry on_screen '^[a-zA-Z, ]* if CPU is$'
  retry on_screen ' spinner '
  [[ $(head -n 1 screen) == "42 threads on "* ]]
  # The edge falls within the id of a thread.
  terminal resize-window -x 7 -y 12
  shows_no_part_of_id() { on_screen '^ +>$' && ! grep -qE '[0-9]{3}' screen; }
  retry shows_no_part_of_id
  terminal resize-window -x 60 -y 12
  terminal send-keys s
  retry on_screen 'Sorted by id'
  terminal send-keys q
  retry on_screen '^status 0 icanon'
}

@test "top gives the terminal back when a signal ends it" {
  serve "$THREADED" 1
  terminal() { timeout 20 tmux -S socket -f /dev/null "$@"; }
  has_modes() { [[ $(terminal display-message -p '#{alternate_on} #{cursor_flag}') == "$1" ]]; }
  script watcher '#!/bin/bash' 'ulimit -c 0; trap : QUIT' \
    "env --default-signal '$BUILD/coshim' top $pid; echo \$? >status; sleep 60"
  terminal new-session -d 'exec env --default-signal ./watcher' 3>&-
  started+=("$(terminal display-message -p '#{pid}')")
  retry has_modes '1 0'
  terminal send-keys "C-\\"
  retry grep -qx 131 status
  retry has_modes '0 1'
}

@test "every command fails if its output cannot be written" {
  serve "$THREADED" 1
  waiting 2
  to_full_disk() { coshim "$@" >/dev/full; }
  for command in {ps,stats,stacks}{,' --json'}" $pid" "stats --tree $pid" "top --interval=0.01 $pid" list \
    "check $THREADED" --help; do
    # shellcheck disable=SC2086
    run -125 to_full_disk $command
    says "No space left on device"
  done
}

@test "the judgement counts threads that coshim did not start" {
  compile cloner '#include <pthread.h>
    #include <sched.h>
    #include <unistd.h>
    char stacks[20][1 << 14];
    int rest(void* unused) { for (;;) __asm__ volatile("syscall" : "=a"(unused) : "a"(34) : "rcx", "r11"); }  // pause
    int main(int count) {
      pthread_t thread;
      if (count > 1) pthread_create(&thread, 0, (void*)pause, 0);
      for (int i = 0; i < 20; ++i) clone(rest, stacks + i + 1, CLONE_VM | CLONE_SIGHAND | CLONE_THREAD, 0);
      pause();
    }' -D_GNU_SOURCE -pthread
  background "$BUILD/coshim" ./cloner
  retry holds stats '.judgement | test("^21 kernel threads that coshim did not start")'
  background "$BUILD/coshim" ./cloner with-pthread
  retry holds stats '.judgement | test("^2 threads on .*, beside 20 that coshim did not start")'
}

@test "the judgement goes by the threads, and gives the reason for those with their own kernel thread" {
  serve "$THREADED" 1
  waiting 2
  run -0 coshim stats "$pid"
  [[ ${lines[0]} == "judgement 2 threads on "*": little or no memory is saved, and only coshim compare can tell if CPU is" ]]
  serve --loops=2 "$THREADED" 120
  waiting 121
  holds stats '.judgement | test("^121 threads on .*: memory is saved, and only coshim compare can tell if CPU is$")'

  local what='locks a robust or priority-inheriting mutex in shared memory'
  serve "$THREADED" robust robust robust confined
  retry holds stats '.dedicated == {($what): 3, "changes its privileges or limits by prctl": 1}' --arg what "$what"
  run -0 coshim stats "$pid"
  [ "${lines[0]}" = "judgement 4 of 5 threads need their own kernel thread (a thread $what): little to gain" ]
  holds ps true
  row robust ".dedicated == \"$what\" and .kernel_thread != null"
  both_said() { [[ $(grep -c "$what" log) == 1 && $(grep -c 'by prctl' log) == 1 ]]; }
  retry both_said
  coshim stats --prometheus "$pid" | promtool check metrics
}

@test "stacks names generated code from a perf map" {
  serve "$THREADED" generated
  retry holds stacks 'any(.stacks[].frames[]; .function == "Generated::spin (int)")'
  rm "/tmp/perf-$pid.map"
}

@test "stacks reads a core file, and names what is wrong with another file" {
  serve "$THREADED" 3 spinner
  connect
  waiting 5
  timeout 60 gdb -nx -batch -p "$pid" -ex 'gcore dump' >gdb.log 2>&1
  kill -KILL "$pid"
  run -0 coshim stacks --folded dump
  shows ';play;sleeper;.* 3$'
  shows ';play;spinner 1$'
  shows ';serve;next_request;read 1$'
  truncate -s 50000 dump
  run -125 coshim stacks dump
  says truncated
  run -125 coshim stacks log
  says "log: not the core file"
  run -125 coshim stacks missing
  says "missing: No such file"
}

@test "a name stays text in every format" {
  local name=$'a"\e[2J;\\\n\xff'
  cp "$THREADED" "$name"
  serve "./$name" 1
  waiting 2
  holds ps '.coroutines[0].name == "a\"\u001b[2J;\\\n\ufffd" and .program == .coroutines[0].name'
  for command in ps stacks 'stacks --json' stats 'stats --tree' 'stats --prometheus' 'top --count=1 --interval=0.01'; do
    # shellcheck disable=SC2086
    coshim $command "$pid" >printed
    run -1 env LC_ALL=C grep '[^ -~]' printed
  done
  run -0 coshim stats --prometheus "$pid"
  says 'program="a\"\\x1b[2J;\\\\x0a\\xff"'
}

@test "a newline in a thread's name or a path is shown, and starts no line" {
  compile $'new\nline' '#include <pthread.h>
    #include <sys/socket.h>
    #include <sys/un.h>
    void* body(void* unused) {
      const int fd = socket(AF_UNIX, SOCK_DGRAM, 0);
      bind(fd, (void*)&(struct sockaddr_un){AF_UNIX, "so\ncket"}, sizeof(struct sockaddr_un));
      read(fd, &unused, 1);
    }
    int main() { pthread_t t; pthread_create(&t, 0, body, 0); pthread_join(t, 0); }' -pthread -std=gnu89
  background "$BUILD/coshim" $'./new\nline'
  waiting 2
  run -0 coshim ps "$pid"
  shows ' new\\x0aline .* unix so\\x0acket$'
  run -0 coshim stacks "$pid"
  says 'body in new\x0aline+'
  lacks '^line'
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
