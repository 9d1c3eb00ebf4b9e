#!/usr/bin/env bats
# Queueing. Each scenario runs natively and under the shim, with server.c in the styles that the words give.
load ../helpers

# scenario NAME STYLE... [and NAME STYLE...]...: a style is any number of words. All run side by side, since
# most only wait. A lone NAME has the style with no words.
scenario() {
  local name='' style pids=() logs=() index status failed=0
  (($# > 1)) || set -- "$1" ''
  for style; do
    [[ $style != and ]] || { name='' && continue; }
    [[ $name ]] || { name=$style && continue; }
    logs+=("$BATS_TEST_TMPDIR/${#logs[@]} $name ${style//\//}")
    # shellcheck disable=SC2086
    timeout 100 python3 -B "$BATS_TEST_DIRNAME/scenarios.py" "$name" $style &>"${logs[-1]}" 3>&- &
    pids+=($!)
  done
  for index in "${!pids[@]}"; do
    status=0
    wait "${pids[index]}" || status=$?
    ((status == 0 || status == 77)) || { failed=1 && tail -v -n 40 "${logs[index]}"; }
  done
  return $failed
}

@test "stalled clients hold nobody up, and get their own answers" {
  scenario stalls '' unix ipv6 stdio nonblocking_client thread
}

@test "the same behind poll, select and epoll, whose readiness is true" {
  scenario stalls poll 'poll nonblocking two' 'select two unix' 'select nonblocking' 'epoll nonblocking two' \
    'oneshot nonblocking two' 'edge nonblocking two' 'poll thread'
}

@test "the same where libc cannot be patched" { scenario stalls unpatched 'unpatched stdio' 'unpatched epoll'; }

@test "a client that was held has its own address, flags and descriptor number" {
  scenario same_socket '' nonblocking_client 'poll nonblocking'
}

@test "ready clients keep their order" { scenario order '' 'poll nonblocking' 'poll two' 'epoll nonblocking two'; }
@test "thousands of stalled clients cost under 1 KiB each" { scenario crowd; }
@test "held clients get through a listener with a short backlog" { scenario short_backlog short_backlog; }
@test "other protocols are held until their first bytes, and HTTP beyond them" {
  scenario other_protocol '' and stall_in_first_line ''
}
@test "a server that greets is left alone" { scenario greeting greets; }

@test "a client that is greeted, among many that are not, gets its greeting" {
  scenario late_greeting greets_a_host 'greets_a_host poll' 'greets_a_host unpatched'
}

@test "a dry run changes no file and no shared memory" { scenario no_effect logs 'logs epoll'; }

@test "silent clients meet the server's timeout, all at once, but not one that is only a tick or a heartbeat" {
  scenario timeouts read_timeout poll_timeout alarm 'read_timeout stdio' \
    and ticks ticks 'ticks deadline' heartbeat busy low_water
}

@test "a silent client gets what a file or a timer has for it" {
  scenario pushed 'ticks watches' 'heartbeat beats_to_client'
}

@test "a client that poll has announced outlives the thread that polled" { scenario relay 'relay poll'; }
@test "a client that waits for an early answer gets it" { scenario early_answers '' unix; }
@test "a body that does not fit the socket's buffer gets through" { scenario large_bodies '' unix; }
@test "the program sees a client's reset" { scenario resets forgiving 'forgiving poll'; }

@test "a slow reader holds nobody up, and gets every byte" {
  scenario slow_reader '' unix writev sendfile stdio nonblocking_client 'write_timeout forgiving' \
    unpatched 'unpatched sendfile'
}

@test "what follows a slow reader's reply comes after it" { scenario after_reply '' unpatched; }

@test "a slow reader's reply outlives the server, gets out before its container ends, or ends in a reset" {
  scenario reply_outlives crash exit exec 'exec unpatched' and container_ends '' and helper_killed '' \
    and aborted_reply '' unpatched
}

@test "timeouts, ticks and edges during and after a slow reply are as natively" {
  scenario write_timeout 'write_timeout forgiving' and acknowledged '' \
    and paused_reader 'ticks nonblocking_client' 'heartbeat forgiving' and paused_at_edge 'edge_room nonblocking_client'
}

@test "the helper does not keep the server's locks" { scenario lock_released locks; }
@test "buffered replies stay within a part of the memory limit" { scenario bound little_memory; }

@test "held clients take none of the program's descriptors" {
  scenario full_table few_descriptors 'few_descriptors raisable'
}

@test "a held client gets through once the descriptors are used up, or the user has changed" {
  scenario change_while_held '/fill few_descriptors raisable' /drop
}

@test "a server that goes on without the shim is not held up by a wake-up" { scenario no_hang_without_shim; }
@test "workers that start a helper at the same moment see only real clients" { scenario burst 'workers four'{,,}; }

@test "a worker that retires or is killed loses no held client" {
  scenario workers 'workers' 'workers retire' 'workers retire select nonblocking'
}

@test "a server stops on a signal, and its helper follows" { scenario stop '' poll select epoll ppoll signalfd; }

@test "a signal to stop finds the server at an upload, and no later client is served" {
  scenario stop_during_upload retries 'graceful checks_after' 'graceful usr2 poll' guards 'graceful epoll' \
    'graceful select stdio' 'graceful unpatched' 'graceful closes_listener' ppoll signalfd \
    and stop_before_held signalfd 'graceful poll'
}

@test "the signal interrupts the wait for the rest of the upload" {
  scenario stop_interrupts_upload '' poll 'poll unpatched'
}

@test "each pre-forked worker finishes an upload" {
  scenario stop_during_uploads 'workers graceful' 'workers graceful select nonblocking'
}

@test "a server does not find itself idle during an upload, but a pre-forked worker does" {
  scenario idle_after_upload 'poll idles_out' idle_alarm and idle_beside_upload 'workers poll nonblocking reports' \
    and alarm_on_time 'lifetime forgiving'
}

@test "a server that does not block goes on reading while its reply drains" { scenario duplex nonblocking_client; }

@test "a helper obeys SIGTERM once the server has gone, and not when it only replaces the workers" {
  scenario service_stop 'workers managed' and group_replaced 'workers replaces'
}

@test "a server with a process for each client is left alone, and hears nothing" { scenario left_alone forks; }
@test "--overlap=never turns queueing off" { scenario never; }
@test "ps and stats show the mode, the held clients and the buffered bytes" { scenario inspection; }

@test "a random mixture of prompt, slow and vanishing clients" {
  scenario mixed forgiving 'forgiving workers retire' 'forgiving epoll nonblocking two' 'forgiving unix select' \
    'forgiving thread'
}

packaged() { timeout 60 python3 -B "$BATS_TEST_DIRNAME/packaged.py" "$1" 3>&-; }

@test "Python's wsgiref" { packaged wsgiref; }
@test "Python's xmlrpc" { packaged xmlrpc_server; }
@test "gunicorn, through a reload and the replacement of workers" { packaged gunicorn; }
@test "php-cgi" { packaged php_cgi; }
@test "fcgiwrap" { packaged fcgiwrap; }
@test "openssl s_server" { packaged s_server; }
@test "Perl" { packaged perl; }
@test "Ruby" { packaged ruby; }
