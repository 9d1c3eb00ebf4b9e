#!/usr/bin/env bats

load ../helpers
load oracle

@test "sockets/accept_flags" { like_linux; }
@test "sockets/accept_keeps_its_flags" { like_linux; }
@test "sockets/busy_listener" { like_linux; }
@test "sockets/connect_cut_short" { like_linux; }
@test "sockets/connect_errors" { like_linux; }
@test "sockets/data_after_short_read" { like_linux; }
@test "sockets/data_then_fin" { like_linux; }
@test "sockets/every_read_waits" { like_linux; }
@test "sockets/half_close_wakes_writer" { like_linux; }
@test "sockets/kernel_tls" { like_linux; }
@test "sockets/low_water_mark" { like_linux; }
@test "sockets/many_messages" { like_linux; }
@test "sockets/negative_timeout" { like_linux; }
@test "sockets/no_default_timeout" { like_linux; }
@test "sockets/pass_descriptor" { like_linux; }
@test "sockets/peek" { like_linux; }
@test "sockets/receive_timeout" { like_linux; }
@test "sockets/reset" { like_linux; }
@test "sockets/reset_stays_in_socket" { like_linux; }
@test "sockets/resolver" { like_linux; }
@test "sockets/send_timeout" { like_linux; }
@test "sockets/sendfile_and_splice" { like_linux; }
@test "sockets/several_acceptors" { like_linux; }
@test "sockets/shared_by_threads" { like_linux; }
@test "sockets/shutdown_wakes" { like_linux; }

@test "sockets/shutdown_wakes_datagram_reader" { like_linux; }
@test "sockets/stdio_streams" {
  like_linux kernel_threads_peak -le 12 parks -ge 32
}

@test "sockets/thread_per_connection" {
  like_linux kernel_threads_peak -le 12 coroutines_started -ge 200
}

@test "sockets/timeout_from_listener" { like_linux; }
@test "sockets/udp" { like_linux; }
@test "sockets/unix_backlog" { like_linux; }
@test "sockets/urgent_data" { like_linux; }
@test "sockets/wait_all" { like_linux; }
@test "sockets/wait_all_with_blocked_signal" { like_linux; }
@test "sockets/wait_all_stops_at_descriptors" { like_linux; }
@test "sockets/whole_write" { like_linux; }
@test "sockets/zero_length" { like_linux; }
@test "sockets/lone_reader" { like_linux; }
@test "sockets/peek_offset" { like_linux; }
@test "sockets/transfers_that_need_not_wait" { like_linux; }
@test "sockets/fast_open" { like_linux; }
@test "sockets/send_timeout_renewed" { like_linux; }
@test "sockets/shutdown_ends_connect" { like_linux; }
@test "sockets/write_then_other_work" { like_linux; }
@test "sockets/write_then_end" { like_linux; }
@test "sockets/write_then_close" { like_linux; }
@test "sockets/writes_in_pieces" { like_linux; }
@test "sockets/tiny_reads" { like_linux; }
@test "sockets/tiny_reads_then_end" { like_linux; }
@test "sockets/busy_inherited_socket" { like_linux; }
@test "sockets/known_flags" { like_linux; }
