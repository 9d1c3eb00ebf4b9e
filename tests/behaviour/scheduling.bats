#!/usr/bin/env bats

load ../helpers
load oracle

@test "scheduling/blocked_in_kernel" {
  LOOPS=1 like_linux handoffs -ge 1
  LOOPS=2 like_linux
}

@test "scheduling/busy_callers_yield" { like_linux; }
@test "scheduling/idle_process_sleeps" { like_linux; }
@test "scheduling/io_uring_wait" { like_linux; }
@test "scheduling/main_spins" { like_linux; }
@test "scheduling/many_blocked_in_kernel" { like_linux; }
@test "scheduling/no_stray_interruptions" { like_linux; }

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
