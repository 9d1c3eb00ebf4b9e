#!/usr/bin/env bats

load ../helpers
load oracle

@test "threads/affinity" { like_linux_with_dedication; }
@test "threads/alignment_check" { like_linux; }
@test "threads/allocation" { like_linux; }
@test "threads/c11_threads" { like_linux; }
@test "threads/cancel_asynchronously" { like_linux; }
@test "threads/cancel_blocked_calls" { like_linux; }
@test "threads/cancel_is_deferred" { like_linux; }
@test "threads/cancel_partial_write" { like_linux; }
@test "threads/cancel_runs_destructors" { like_linux; }
@test "threads/cgroup_of_one_thread" { like_linux_with_dedication; }
@test "threads/condition_variables" { like_linux; }
@test "threads/cpu_clocks" { like_linux; }
@test "threads/create_and_join" { like_linux; }
@test "threads/current_cpu" { like_linux; }
@test "threads/cycle_counter_forbidden" { like_linux_with_dedication; }
@test "threads/dlerror_is_kept" { like_linux; }
@test "threads/dlopen_while_running" { like_linux; }
@test "threads/exceptions" { like_linux; }
@test "threads/exit_from_thread" { like_linux; }
@test "threads/first_cancel" { like_linux; }
@test "threads/first_cancel_wins" { like_linux; }
@test "threads/floating_point_control" { like_linux; }
@test "threads/futex_kinds" { like_linux; }
@test "threads/futex_through_ring" { like_linux kernel_threads_peak -le 16; }
@test "threads/guard_size_changes" { like_linux; }
@test "threads/id_in_other_calls" { like_linux; }
@test "threads/id_of_kernel_thread" { like_linux_with_dedication 3; }
@test "threads/ids" { like_linux; }
@test "threads/keys" { like_linux_with_dedication; }

@test "threads/inline_system_call" {
  like_linux kernel_threads_peak -le 12 trapped_calls -ge 32
}

@test "threads/main_exits_first" { like_linux; }
@test "threads/main_stack_grows" { like_linux; }

@test "threads/memory_policy_probe" {
  like_linux dedicated_threads -le 1 kernel_threads_peak -le 12
}

@test "threads/memory_under_key" { like_linux_with_dedication; }
@test "threads/misaligned_stack" { like_linux; }
@test "threads/mutexes" { like_linux; }
@test "threads/names" { like_linux; }
@test "threads/names_under_limits" { like_linux_with_dedication; }
@test "threads/nice_and_class" { like_linux_with_dedication; }

@test "threads/no_needless_dedication" {
  like_linux dedicated_threads -le 0
}

@test "threads/openmp" { like_linux; }
@test "threads/other_locks" { like_linux; }
@test "threads/own_attributes" { like_linux_with_dedication; }
@test "threads/own_contexts" { like_linux; }
@test "threads/own_stack" { like_linux; }
@test "threads/posix_aio" { like_linux; }
@test "threads/priority_inheritance" { like_linux; }
@test "threads/proc_entries" { like_linux; }
@test "threads/proc_files_kept_open" { like_linux; }
@test "threads/proc_stat" { like_linux; }
@test "threads/protection_keys" { like_linux; }
@test "threads/raw_inheritance" { like_linux_with_dedication; }
@test "threads/ring_disturbs_nobody" { like_linux_with_dedication; }
@test "threads/ring_of_one_thread" { like_linux_with_dedication; }
@test "threads/ring_outlives_child" { like_linux_with_dedication; }
@test "threads/priority_reset_on_fork" { like_linux_with_dedication; }
@test "threads/main_exit_with_earlier_state" { like_linux; }
@test "threads/robust_mutex" { like_linux; }
@test "threads/robust_owner_killed" { PROCESSES=4 like_linux_with_dedication; }
@test "threads/robust_recovered_owner" { like_linux_with_dedication; }
@test "threads/robust_through_dlsym" { PROCESSES=2 like_linux_with_dedication; }
@test "threads/robust_wait_cancelled" { like_linux_with_dedication; }
@test "threads/rseq_size" { like_linux; }
@test "threads/segment_bases" { like_linux dedicated_threads -le 0; }
@test "threads/shared_with_plain_process" { PROCESSES=3 like_linux_with_dedication; }
@test "threads/small_stack" { like_linux; }
@test "threads/stack_pages" { like_linux; }
@test "threads/started_by_constructor" { like_linux; }
@test "threads/task_listing" { like_linux; }
@test "threads/task_statistics" { like_linux_with_dedication; }
@test "threads/thread_local_state" { like_linux; }
@test "threads/unknown_call" { like_linux kernel_threads_peak -le 16; }
@test "threads/user_dispatch" { like_linux; }
@test "threads/x87_flags" { like_linux; }

@test "threads/tiles_permitted" {
  like_linux_with_dedication 2
  expect_stat dedicated_threads -ge 7 # Every thread, of which one starts later.
}

stays_native() {
  run_natively
  run_shimmed 2
  expect_explanation "running natively: .*$1"
}

@test "threads/reads_rseq_area" { stays_native restartable; }
@test "threads/state_before_first_thread is a pending signal" { like_linux; }
@test "threads/state_before_first_thread is a timer" { STATE=timer stays_native timer; }
@test "threads/state_before_first_thread is a counter" { STATE=counter stays_native counter; }
@test "threads/state_before_first_thread is an owner" { STATE=descriptor stays_native descriptor; }
@test "threads/state_before_first_thread is dispatch" { STATE=dispatch stays_native dispatch; }

@test "threads/allocation on jemalloc" {
  PRELOAD_AFTER=libjemalloc.so.2 like_linux
}

@test "threads/allocation on jemalloc, which starts threads while it initialises" {
  MALLOC_CONF=background_thread:true PRELOAD_BEFORE=libjemalloc.so.2 like_linux
}
