#!/usr/bin/env bats

load ../helpers
load oracle

@test "signals/alternate_stack" { like_linux; }
@test "signals/among_polls_and_cancels" { like_linux; }
@test "signals/background_terminal" { like_linux; }
@test "signals/backtrace_in_handler" { like_linux; }
@test "signals/blocked_during_timeout" { like_linux; }
@test "signals/broken_pipe" { like_linux; }
@test "signals/caused_by_own_call" { like_linux; }
@test "signals/default_actions" { like_linux; }
@test "signals/every_number" { like_linux; }
@test "signals/faults" { like_linux; }
@test "signals/file_owned_by_thread" { like_linux; }
@test "signals/handled_before_later_calls" { like_linux; }
@test "signals/handled_before_news" { like_linux; }
@test "signals/handler_blocks" { like_linux; }
@test "signals/handler_flags" { like_linux; }
@test "signals/ignored_signals" { like_linux; }
@test "signals/ignored_when_sent" { like_linux; }
@test "signals/interval_timers" { like_linux; }
@test "signals/jump_out_of_call" { like_linux; }
@test "signals/main_thread_preferred" { like_linux; }
@test "signals/masks" { like_linux; }
@test "signals/never_restarted_calls" { like_linux; }
@test "signals/realtime_order" { like_linux; }
@test "signals/restartable_calls" { like_linux; }
@test "signals/sent_to_process" { like_linux; }
@test "signals/sent_to_self" { like_linux; }
@test "signals/sent_to_thread" { like_linux; }
@test "signals/signalfd_for_process" { like_linux; }
@test "signals/signalfd_for_thread" { like_linux; }
@test "signals/signalfd_in_large_poll" { like_linux; }
@test "signals/sigsuspend" { like_linux; }
@test "signals/sigwait" { like_linux; }
@test "signals/sigwait_on_unblocked" { like_linux; }
@test "signals/stack_overflow" { like_linux; }
@test "signals/stop_and_continue" { like_linux; }
@test "signals/storm" { like_linux; }
@test "signals/timer_for_thread" { like_linux_with_dedication; }
@test "signals/timer_starts_thread" { like_linux; }
@test "signals/profiling_timer" { like_linux; }
@test "signals/stop_self" { like_linux; }
@test "signals/timer_changed_while_pending" { like_linux; }
@test "signals/timer_overrun" { like_linux; }
@test "signals/only_taker_changes" { like_linux; }
@test "signals/registers_around_call" { like_linux; }
@test "signals/child_signals_its_forker" { like_linux; }
@test "signals/fast_timer_for_thread" { like_linux; }
@test "signals/file_taken_over" { like_linux; }
@test "signals/process_keeps_its_own" { like_linux; }
@test "signals/single_steps" { like_linux; }
@test "signals/urgent_data_for_thread" { like_linux; }
@test "signals/absolute_cpu_time" { like_linux_with_dedication; }
