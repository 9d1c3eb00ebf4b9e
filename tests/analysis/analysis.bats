# The overlap analysis alone: a preload prints its verdict at the first accept.
load ../helpers

PROBE=$BUILD/tests/analysis/libanalysis_probe.so
SERVERS=$ROOT/tests/servers/iterative

# probe SERVER FLAG...: builds a server, and leaves the probe's report in $output.
probe() {
  cd "$BATS_TEST_TMPDIR" || return
  cc -w "$SERVERS/$1.c" "${@:2}" -o server
  run -0 timeout 20 env LD_PRELOAD="$PROBE" ./server 0
}

# reported NAME: the rest of that line of the report.
reported() { sed -n "s/^$1 *//p" <<<"$output"; }

# all_builds makes these checks on every build.
@test "the simple servers get their verdicts at -O0 and -O2" {
  timeout 200 "$BATS_TEST_DIRNAME/survey.py" --build gcc-O0-pie --build gcc-O2-pie \
    "$SERVERS"/{echo,count,relay,keep,pass}_*
}

@test "servers in many styles overlap or are listed" {
  timeout 200 "$BATS_TEST_DIRNAME/survey.py" --build clang-O2-hardened "$SERVERS"/serve_*
}

@test "no generated handler that carries state overlaps" {
  timeout 200 "$BATS_TEST_DIRNAME/generate.py" --count 45
}

@test "handlers on either side of a rule get their verdicts" {
  timeout 200 "$BATS_TEST_DIRNAME/fragments.py" --build gcc-O0-hardened --build gcc-O2-pie \
    --build clang-O1-fixed --build clang-O3-pie
}

@test "interleaved clients get the replies and files of some serial order" {
  timeout 200 "$BATS_TEST_DIRNAME/interleave.py" --build gcc-O2-pie --count 18
}

@test "the reason names the variable or the call" {
  probe count_global -O2
  [[ $(reported reason) == "the variable 'visitors' may carry over"* ]]
  probe count_global -O2 -s
  [[ $(reported reason) == "the variable at server+0x"* ]]
  probe relay_shared_backend -O2
  [ "$(reported reason)" = "write uses a descriptor that is not the connection's own" ]
  probe count_in_errno -O2
  [[ $(reported reason) == "errno may be read before"* ]]
  probe count_file -O2
  [[ $(reported reason) == *"may write to a file" ]]
}

@test "scratch is the buffer and little else" {
  probe echo_static_buffer -O2
  [ "$(reported scratch)" = 256 ]
  probe echo_heap_buffer -O2
  [ "$(reported scratch)" = 256 ]
  probe echo_stack_buffer -O2
  [ -z "$(reported scratch)" ]
  (($(reported stack) >= 256 && $(reported stack) < 384))
}

@test "the runtime is told of select" {
  probe echo_web_style -O2
  [ -z "$(reported notes)" ]
  probe echo_select_in_main -O2
  [ "$(reported notes)" = select ]
}

@test "best effort finds the scratch and leaves carried state out" {
  PROBE_BEST_EFFORT=1 probe keep_count_beside_buffer -O2
  [ "$(reported verdict)" = serial ]
  [ "$(reported scratch)" = 256 ]
}

@test "an interpreter is refused at the first obstacle" {
  run -0 timeout 20 env LD_PRELOAD="$PROBE" python3 -c \
    'import socket; socket.create_server(("127.0.0.1", 0)).accept()'
  [ "$(reported verdict)" = serial ]
  (($(reported steps) < 2000))
}

@test "best effort sees a thread or an event loop take the connection" {
  PROBE_BEST_EFFORT=1 probe pass_to_thread -O2 -pthread
  [ "$(reported verdict)" = hands-on ]
  PROBE_BEST_EFFORT=1 probe pass_to_select_loop -O2
  [ "$(reported verdict)" = hands-on ]
}
