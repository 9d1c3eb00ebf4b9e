#!/usr/bin/env bats

load ../helpers
load oracle

# Succeeds, with one line on stderr that matches the pattern.
explains() {
  run_natively
  run_shimmed 2
  expect_explanation "$1"
}

goes_native() {
  explains "$1"
  expect_mode native
  expect_stat coroutines_started -le 0
}

# The same for the iterative modes alone: threads may still become coroutines.
accepts_natively() {
  explains "accepting natively: .*$1"
  expect_stat coroutines_started -le 0
  run ! grep -E '^mode (queue|overlap|native)' "$RESULT"/stats.*
}

@test "fallback/threads_exist_already" { goes_native thread; }
@test "fallback/timer_thread_exists" { goes_native thread; }
@test "fallback/code_may_not_change" { goes_native 'patch|code|exec'; }
@test "fallback/filter_exists_already" { goes_native seccomp; }
@test "fallback/filter_on_runtime_calls" { like_linux; }
@test "fallback/rseq_survives" { goes_native patch; }
@test "fallback/no_descriptor_for_runtime" { explains .; }

# forbidding CALL COMMAND...
forbidding() { FORBIDDEN=$(cc -E -P -include sys/syscall.h - <<<"SYS_$1" | tail -n 1) "${@:2}"; }

@test "fallback/inherited_filter that allows the runtime's calls" {
  forbidding reboot like_linux
  FORKED=yes ITERATIVE=yes forbidding reboot run_shimmed 2
  run -1 grep seccomp "$RESULT/err"
}

@test "fallback/inherited_filter that kills" {
  local call
  for call in wait4 sendto getsockopt epoll_create1 timerfd_settime signalfd4 getrusage clone; do
    forbidding "$call" goes_native "filter does not allow $call"
  done
  COSHIM_PIN=yes forbidding sched_setaffinity goes_native sched_setaffinity
}

@test "fallback/inherited_filter that refuses" {
  REFUSED=yes forbidding recvfrom goes_native recvfrom
  REFUSED=yes forbidding timerfd_settime goes_native timerfd_settime
  REFUSED=yes forbidding rt_tgsigqueueinfo goes_native rt_tgsigqueueinfo
}

@test "fallback/inherited_filter that kills for starting a process" {
  ONLY_THREADS=yes goes_native "might kill"
  ITERATIVE=yes forbidding clone accepts_natively "might kill"
}

@test "fallback/inherited_filter on an iterative server" {
  local call
  for call in getsockopt socketpair timer_create; do
    FORKED=yes ITERATIVE=yes forbidding "$call" accepts_natively "filter does not allow $call"
  done
}

@test "fallback/data_on_descriptor_2" {
  run_natively
  COSHIM_VERBOSE=yes run_shimmed 2
  expect_silence
  expect_stat dedicated_threads -ge 1
  COSHIM_VERBOSE=yes REMOVE=err run_shimmed 2
  COSHIM_LOG=log run_shimmed 2
  grep -q '^coshim: a thread has its own' "$RESULT/log"
}

@test "fallback/client_on_descriptor_2" { like_linux dedicated_threads -ge 1; }

@test "fallback/little_memory" {
  for kind in data space locked; do RESOURCE=$kind goes_native 'less than 64 MiB'; done
}

@test "fallback/address_sanitizer" {
  # The sanitizer insists on being the first library.
  PRELOAD_BEFORE=$(ldd "$PROGRAM" | awk '/libasan/ { print $3 }') ASAN_OPTIONS=detect_leaks=0 \
    goes_native sanitizer
}

@test "fallback/go_program" {
  command -v go || skip "needs Go"
  PROGRAM=$BUILD/tests/behaviour/fallback/go_program
  GOCACHE=$BUILD/go-cache go build -o "$PROGRAM" "$BATS_TEST_DIRNAME/fallback/go_program.go"
  explains '\bGo\b'  # Go exits without libc, so there are no statistics.
}

@test "fallback/idle_until_needed" {
  run_natively
  run_shimmed 2
  expect_silence
  expect_mode idle
  expect_stat coroutines_started -le 0
}

@test "without statistics, an idle process has the signal state that it has natively" {
  run -0 grep -E '^Sig(Blk|Ign|Cgt)' /proc/self/status
  local native=$output
  run -0 env LD_PRELOAD="$SHIM" grep -E '^Sig(Blk|Ign|Cgt)' /proc/self/status
  [ "$output" = "$native" ]
}

@test "the library exports only names that libc has, and none that unwinds or allocates" {
  names() { nm -D --defined-only "$1" | awk '$2 != "A" { sub(/@.*/, "", $3); print $3 }' | sort -u; }
  run -0 names "$SHIM"
  grep -qx pthread_create <<<"$output"
  run -1 grep -E '^(backtrace|malloc|free|mem[a-z]+|str[a-z]+)$' <<<"$output"
  run -0 comm -23 <(names "$SHIM") <(names "$(ldd "$SHIM" | awk '/libc\.so/ { print $3 }')")
  [ -z "$output" ]
}

@test "the library brings no other library but libc into a process" {
  run -0 ldd "$SHIM"
  run -1 grep -Ev 'linux-vdso|libc\.so|ld-linux' <<<"$output"
}

@test "the library claims no shadow stack and needs no executable stack" {
  run -0 readelf --wide --notes --program-headers "$SHIM"
  [[ $output != *SHSTK* ]]
  grep -q 'GNU_STACK.* RW  ' <<<"$output"
}
