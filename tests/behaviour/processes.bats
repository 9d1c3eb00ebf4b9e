#!/usr/bin/env bats

load ../helpers
load oracle

@test "processes/children_of_main_thread" { like_linux; }
@test "processes/children_of_one_thread" { like_linux kernel_threads_peak -le 16; }
@test "processes/credentials_of_one_thread" { like_linux_with_dedication 2; }
@test "processes/daemonise" { like_linux; }
@test "processes/drop_privileges" { like_linux; }
@test "processes/exec_from_thread" { like_linux; }
@test "processes/failed_exec" { like_linux; }
@test "processes/fork_leaves_threads_behind" { like_linux; }
@test "processes/fork_while_busy" { like_linux; }
@test "processes/namespace_of_one_thread" { like_linux_with_dedication; }
@test "processes/no_new_privs" { like_linux_with_dedication; }

@test "processes/exec_through_task_folder" { like_linux; }
@test "processes/death_signal_of_thread" { PROCESSES=2 like_linux_with_dedication; }
@test "processes/parent_death_signal" {
  like_linux
  # Again, idle for longer than the runtime keeps what it does not need.
  IDLE_MS=3500 run_shimmed 1
}

@test "processes/posix_spawn" { like_linux; }
@test "processes/raw_clone" { like_linux; }
@test "processes/seccomp_all_threads" { like_linux_with_dedication; }
@test "processes/seccomp_during_accept" { like_linux_with_dedication; }
@test "processes/seccomp_during_waits" { like_linux_with_dedication; }
@test "processes/seccomp_on_unused_calls" { like_linux_with_dedication; }
@test "processes/seccomp_one_thread" { like_linux_with_dedication; }
@test "processes/seccomp_trap" { like_linux_with_dedication; }
@test "processes/signal_during_failed_exec" { like_linux; }
@test "processes/system_and_popen" { like_linux; }

@test "processes/threads_in_child" {
  like_linux kernel_threads_peak -le 16
}

@test "processes/trace_child" { like_linux; }
@test "processes/tracer_changes_state" { like_linux_with_dedication; }
@test "processes/unshare" { like_linux_with_dedication; }
@test "processes/vfork" { like_linux; }
@test "processes/seccomp_strict" { like_linux_with_dedication; }
@test "processes/single_thread_again" { like_linux; }
@test "processes/vfork_child_locks" { like_linux; }
@test "processes/exec_with_thread_signals" { like_linux; }
@test "processes/raise_under_filter" { like_linux_with_dedication; }
