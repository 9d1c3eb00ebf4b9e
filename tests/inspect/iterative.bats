#!/usr/bin/env bats
# ps, stacks, stats and top on an iterative server. The helpers set pid, port and client.
# shellcheck disable=SC2154
load inspect

# Two connections wait for their clients, and a third sleeps.
serve_three() {
  serve "$1"
  connect
  connect
  reader=$(client_address)
  connect
  echo z >&"$client"
  retry holds ps '[.coroutines[].wait.reason] == ["read", "read", "sleep"]'
}

@test "ps lists connections in order, each with its client" {
  serve_three "$ITERATIVE"
  holds ps '.mode == "overlap" and [.coroutines[].id] == [1, 2, 3]'
  holds ps ".coroutines[1] | .client == \"$reader\" and .wait.peer == .client"
  run -0 coshim ps "$pid"
  shows '^ +ID +CLIENT +STATE'
  shows "^ +3 +$(client_address) +waiting .* sleep, 16m[0-9]+s left$"
}

@test "stacks reads frames that are copied out, and those in place" {
  for program in "$ITERATIVE" "${ITERATIVE}_with_frame_pointers"; do
    serve_three "$program"
    run -0 coshim stacks --folded "$pid"
    shows '^_start;.*;main;accept_loop;serve;next_request;read 2$'
    shows '^_start;.*;main;accept_loop;serve;doze;sleep 1$'
    run -0 coshim stacks "$pid"
    shows "next_request at .*/iterative.c:$(line_of 'the parked line' iterative.c)$"
  done
}

@test "stacks shows the connection that hangs the server, and the server with no client" {
  for program in "$ITERATIVE" "${ITERATIVE}_with_frame_pointers"; do
    serve "$program"
    retry holds ps '[.coroutines[] | [.id, .state, .wait.reason]] == [[0, "blocked", "accept4"]]'
    run -0 coshim stacks --folded "$pid"
    shows '^_start;.*;main;accept_loop(;accept)? 1$'
    connect
    connect
    echo s >&"$client"
    retry holds stacks 'any(.stacks[]; .frames[0].function == "spin" and .problem == null)'
    holds ps '[.coroutines[].state] == ["waiting", "running"]'
    kill -KILL "$pid"
  done
}

@test "stacks finds its way out of the stub in which a call was left to the kernel" {
  serve --overlap=always "${ITERATIVE}_pausing"
  connect
  echo p >&"$client"
  retry holds ps '.coroutines[0] | .state == "blocked" and .wait.reason == "pause"'
  run -0 coshim stacks --folded "$pid"
  shows '^_start;.*;main;accept_loop;serve;.*pause 1$'
}

@test "stats and top count connections" {
  serve_three "$ITERATIVE"
  holds stats '.mode == "overlap" and .counters.coroutines == 3'
  run -0 coshim top --count=1 --interval=0.01 "$pid"
  shows 'mode overlap$'
  shows '^coroutines +3 '
}

@test "a server that is kept to one connection at a time says why" {
  cc -w -I"$ROOT" -o counting "$ROOT/tests/servers/iterative/count_read_wait_write.c"
  serve ./counting 0
  exec {client}<>"/dev/tcp/127.0.0.1/$port"
  echo hello >&"$client"
  retry holds stats '.mode == "queue" and (.reason | startswith("serving one connection at a time"))'
  run -0 coshim ps "$pid"
  shows '^mode queue: 0 held clients, 0 buffered bytes$'
  run -0 coshim stacks "$pid"
  says "queues its clients"
}
