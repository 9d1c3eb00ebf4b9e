#!/usr/bin/env bats

load ../helpers
load oracle

need_two_cpus() {
  local quota period
  read -r quota period < <(cat /sys/fs/cgroup/cpu.max /sys/fs/cgroup/cpu/cpu.cfs_{quota,period}_us | xargs)
  [[ $quota != [0-9]* ]] || ((quota > period)) || skip "the cgroup allows one CPU"
}

@test "scheduling/blocked_in_kernel" {
  LOOPS=1 like_linux handoffs -ge 1
  LOOPS=2 like_linux
}

@test "scheduling/busy_callers_yield" { like_linux; }
@test "scheduling/idle_process_sleeps" { like_linux; }
@test "scheduling/io_uring_wait" { like_linux; }

@test "scheduling/loops_follow_affinity to one CPU" {
  run_natively
  COSHIM_VERBOSE=yes run_shimmed auto
  expect_explanation 'at most 1 loop$'
  expect_stat steals -le 0
}

@test "scheduling/loops_follow_affinity to two CPUs" {
  need_two_cpus
  CPUS=2 run_natively
  CPUS=2 COSHIM_VERBOSE=yes run_shimmed auto
  expect_explanation 'at most 2 loops$'
}

@test "scheduling/main_spins" { like_linux; }
@test "scheduling/many_blocked_in_kernel" { like_linux; }
@test "scheduling/no_stray_interruptions" { like_linux; }

@test "scheduling/no_wake_ups" {
  LOOPS=2 like_linux
}

@test "scheduling/pinned_loops" {
  like_linux
  LOOPS="1 2" COSHIM_PIN=yes like_linux # It expects a CPU for each loop.
}

@test "scheduling/preemption_keeps_registers" {
  LOOPS=1 like_linux preemptions -ge 1
  LOOPS=2 like_linux
}

@test "scheduling/spinning_in_handler" { like_linux; }

@test "scheduling/spinning_neighbours" {
  LOOPS=1 like_linux preemptions -ge 1
  LOOPS=2 like_linux
}

@test "scheduling/waking_pair_yields" { like_linux; }

@test "scheduling/work_spreads" {
  LOOPS=2 like_linux
}
@test "scheduling/forking_workers_retire" { LOOPS=2 like_linux; }
@test "scheduling/serves_page_faults" { like_linux; }
@test "scheduling/many_starts" { like_linux; }
@test "scheduling/busy_sockets" { LOOPS="2 8" like_linux; }
@test "scheduling/process_clock" { like_linux trapped_calls -le 100; }

# Waking every reader for each item would take 240,000 turns.
@test "scheduling/readers_take_turns" { like_linux parks -le 60000; }

# There are 256,000 timed waits and as many wakes.
@test "scheduling/independent_work" { LOOPS="2 32" like_linux contended_locks -le 2560 wake_ups -le 2560; }

@test "scheduling/pinned_from_outside" {
  run_natively
  EXPECT_COROUTINES=yes run_shimmed 2
  expect_explanation 'main thread .* own affinity'
  MAIN_FORKS=yes run_shimmed 2
  expect_explanation 'own affinity'
}

@test "scheduling/cpus_added" {
  need_two_cpus
  LOOPS=auto like_linux loops -ge 2
}
@test "scheduling/busy_in_kernel" { LOOPS=1 like_linux preemptions -ge 10; }
