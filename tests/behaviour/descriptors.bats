#!/usr/bin/env bats

load ../helpers
load oracle

@test "descriptors/bad_arguments" { like_linux; }
@test "descriptors/bad_pointers" { like_linux; }
@test "descriptors/changed_by_other_process" { like_linux; }
@test "descriptors/close_everything" { like_linux; }
@test "descriptors/close_under_reader" { like_linux; }
@test "descriptors/closed_through_ring" { like_linux; }
@test "descriptors/event_and_timer_fds" { like_linux; }
@test "descriptors/fortified_calls" { like_linux; }
@test "descriptors/high_numbers" { like_linux; }
@test "descriptors/lowest_number" { like_linux; }
@test "descriptors/made_before_runtime" { like_linux; }
@test "descriptors/nonblocking_during_wait" { like_linux; }
@test "descriptors/nonblocking_through_duplicates" { like_linux; }
@test "descriptors/number_reused" { like_linux; }
@test "descriptors/numbers_never_opened" { like_linux; }
@test "descriptors/pipe_closed_during_splice" { like_linux; }
@test "descriptors/pipe_spliced_during_write" { like_linux; }
@test "descriptors/pipes" { like_linux; }
@test "descriptors/record_lock_survives" { like_linux; }
@test "descriptors/terminals_and_files" { like_linux; }
@test "descriptors/pipe_without_nowait" { like_linux kernel_threads_peak -le 12; }
