# Iterative servers with real clients. Each scenario runs natively first, and then under the preload.
load ../helpers

scenario() { play scenarios "$@"; }
difference() { play differences "$@"; }
isolation() { play isolation "$@"; }

play() {
  run timeout 100 "$BATS_TEST_DIRNAME/$1.py" "${@:2}"
  ((status != 77)) || skip "the kernel lacks what it needs"
  ((status == 0)) || fail "$output"
}

# names PREFIX...: lists the programs that begin so.
names() {
  local prefix
  names=()
  for prefix; do names+=("$BUILD/tests/overlap/$prefix"*); done
  names=("${names[@]##*/}")
}

@test "echo servers overlap, and every client gets its own lines" {
  names echo_
  scenario echo "${names[@]}"
}

@test "servers that carry state give the answers of some serial order" {
  names count_ relay_
  scenario serial "${names[@]}"
}

@test "servers that hand the connection on are left alone, silently" {
  scenario hands_on pass_to_child pass_to_thread pass_to_select_loop
}

@test "COSHIM_OVERLAP=never leaves the loop alone" {
  scenario never
}

@test "COSHIM_OVERLAP=always needs no proof" {
  scenario always
}

@test "each connection has its own peer address, and accept4's flags" {
  scenario peer
}

@test "large buffers, errno and h_errno are a connection's own, and cost what they hold" {
  scenario large_buffers
}

@test "thousands of stalled clients are coroutines, and are counted" {
  scenario many
}

@test "a write to a shared descriptor is never suspended" {
  scenario log_lines
}

@test "slow readers suspend dprintf and fprintf, and libc's lists stay whole" {
  scenario slow_readers
}

@test "a read below its low-water mark holds nobody up" {
  scenario low_water_mark
}

@test "a read of less than the low-water mark needs only what it asks for" {
  scenario read_below_mark
}

@test "a peek at a whole header, or a mark with a timeout, holds nobody up and may end short" {
  scenario threshold peek
  scenario threshold peek timeout
  scenario threshold timeout
}

@test "a handler that leaves the loop after an older one releases its client" {
  scenario gives_way
}

@test "a signal handler that exits resets the younger client that it interrupted" {
  scenario exit_in_younger
}

@test "exit waits for older handlers, before exit handlers and stdio's flush" {
  scenario leave exit
}

@test "so do _exit, returning from main and closing the listener" {
  scenario leave _exit
  scenario leave return
  scenario leave close
}

@test "of two handlers that exit, the older sets the status" {
  scenario two_leave
}

@test "a younger stalled client is reset, and does not hold up the exit" {
  scenario leave_before_younger
}

@test "the first thread starts after suspended handlers have finished" {
  scenario first_thread
}

@test "a signal makes an idle accept fail with EINTR" {
  scenario stop_when_idle
}

@test "stalled clients do not keep SIGTERM from ending the server" {
  scenario stop_when_stalled flag 0
  scenario stop_when_stalled exit 15
  scenario stop_when_stalled default -15
}

@test "with SA_RESTART the client in hand is served before the server stops" {
  scenario stop_after_client flag
  scenario stop_after_client close
}

@test "a one-shot signal handler runs once" {
  scenario handler_runs_once
}

@test "a storm of signals whose handler calls libc changes no answer" {
  scenario storm
}

@test "a signal handler may jump back into the loop" {
  scenario jump
}

@test "a listener's timeout counts only while no handler is live" {
  scenario listener_timeout
}

@test "a handler waits for its own children, which hold no other client's socket" {
  scenario children
}

@test "a SIGCHLD handler does not take a waiting handler's child" {
  scenario children reap
}

@test "at the descriptor limit neither accept nor open fails" {
  scenario descriptor_limit
}

@test "when memory is short it stops accepting, and serves everyone" {
  scenario memory_limit
}

@test "pre-forked workers all serve, and survive losing the race to accept" {
  scenario siblings
}

@test "bad pointers give EFAULT" {
  difference bad_pointers
  difference bad_place_for_address
}

@test "perror shows the errno that the connection before left" {
  difference stale_message
}

@test "a long wait of a younger handler does not hold up an older one" {
  difference long_wait record 0123 456789abcdef 0123456789abcdef
  difference long_wait mask "" go 1
  difference lingering_close
  difference full_backlog
}

@test "SIGPIPE in a younger handler ends the process after the older ones" {
  difference broken_pipe
}

@test "SIGPIPE does not stop the first process of a container" {
  difference broken_pipe_in_container
}

@test "a line of the log stays whole, though its format did not show where it ends" { isolation whole_log_lines; }
@test "a pipe that a client names is read by one handler at a time" { isolation pipe_by_name; }
@test "a worker that fails loses no client of the next" { isolation replaced_worker; }
@test "a worker with an inherited listener is queued" { isolation inherited_listener; }

@test "a signal that kills the server resets the younger clients" {
  isolation killed SIGHUP
  isolation killed SIGUSR1
}

@test "no client gets the number of a log that is closed" { isolation closed_output; }

@test "a stale descriptor number reaches no other connection" {
  isolation stale_number
}

@test "a crash in a younger handler ends the process after the older ones, by the same signal" {
  isolation crash fragile store SIGSEGV
  isolation crash fragile divide SIGFPE
  isolation crash fragile trap SIGILL
  isolation crash fragile bus SIGBUS
  isolation crash fragile assert SIGABRT
  isolation crash fragile smash SIGABRT
  isolation crash fragile fortify SIGABRT
  isolation crash throwing throw SIGABRT
  isolation crash fragile store 11 handler
  isolation crash_of_two
}

@test "so does a stack overflow, and a crash inside libc" {
  isolation crash fragile recurse SIGSEGV
  isolation crash fragile "recurse in calls" SIGSEGV
  isolation crash fragile dprintf SIGSEGV
  isolation crash fragile localtime SIGSEGV
}

@test "under RLIMIT_AS no allocation fails that would succeed natively" {
  isolation size_limit "1 40000"
  isolation size_limit "1 10000"
  isolation size_limit "1000 16"
  isolation size_limit "1 25000"
  isolation size_limit "40000 1"
  isolation oldest_needs_all
}

@test "handlers do not together exceed the cgroup's memory" {
  isolation cgroup_limit
}

@test "clients that come one after another see what the one before changed" {
  isolation one_after_another
  isolation one_after_another late
}

@test "a stop flag lets handlers that have begun finish, and resets the others" {
  isolation graceful_stop
  isolation interrupted_stop
}

@test "no client is accepted after a signal has set a stop flag" { isolation late_after_stop; }
