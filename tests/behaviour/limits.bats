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
