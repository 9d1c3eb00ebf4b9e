#!/usr/bin/env bats

load ../helpers
load oracle

@test "waiting/epoll_of_program" { like_linux; }

@test "waiting/event_reported_once" { like_linux; }
@test "waiting/event_reported_once_to_epoll" { like_linux; }
@test "waiting/counter_reported_once" { like_linux_with_dedication; }
@test "waiting/every_wait_parks" {
  like_linux kernel_threads_peak -le 16 parks -ge 512
}

@test "waiting/futex_operations" { like_linux; }
@test "waiting/futex_through_two_mappings" { like_linux; }
@test "waiting/futex_wait_wake" { like_linux; }
@test "waiting/huge_timeouts" { like_linux; }
@test "waiting/poll_after_read" { like_linux; }
@test "waiting/poll_many" { like_linux; }
@test "waiting/poll_of_new_sockets" { like_linux; }
@test "waiting/poll_other_events" { like_linux; }
@test "waiting/poll_results" { like_linux; }
@test "waiting/remaining_time" { like_linux; }
@test "waiting/select_results" { like_linux; }
@test "waiting/select_up_to_limit" { like_linux; }
@test "waiting/closed_during_wait" { like_linux; }
@test "waiting/signal_already_pending" { like_linux; }
@test "waiting/sleeps" { like_linux; }
@test "waiting/temporary_masks" { like_linux; }
@test "waiting/epoll_nesting_limits" { like_linux; }
