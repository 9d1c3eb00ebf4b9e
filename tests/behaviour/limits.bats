#!/usr/bin/env bats

load ../helpers
load oracle

@test "limits/every_descriptor_is_usable" { like_linux; }

@test "limits/many_threads" {
  like_linux kernel_threads_peak -le 16 coroutines_started -ge 20000
}

@test "limits/no_descriptors_allowed" { like_linux; }
@test "limits/out_of_descriptors" { like_linux; }
@test "limits/out_of_memory" { like_linux; }
@test "limits/out_of_threads" { like_linux; }
@test "limits/signal_queue_full" { like_linux; }
@test "limits/close_frees_its_slot" { like_linux; }
@test "limits/accept_with_full_table" { like_linux; }
@test "limits/blocked_with_no_more_tasks" { like_linux; }
@test "limits/preempted_with_no_more_memory" { like_linux; }
@test "limits/ended_stacks_free_address_space" { like_linux; }
@test "limits/altered_stack_is_not_reused" { like_linux; }
@test "limits/fork_with_last_task" { like_linux; }
@test "limits/listed_memory_is_readable" { like_linux; }
@test "limits/standard_signal_with_full_queue" { like_linux; }
@test "limits/long_calls_with_no_more_tasks" { like_linux; }
@test "limits/small_program_locks_memory" { like_linux; }
