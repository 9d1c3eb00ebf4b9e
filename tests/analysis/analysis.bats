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

@test "the simple servers get their verdicts at -O0 and -O2" {
  timeout 200 "$BATS_TEST_DIRNAME/survey.py" --reach 100 --build 'gcc -O0' --build 'gcc -O2' \
    "$SERVERS"/{echo,count,relay,keep,pass}_*
}

@test "servers in many styles overlap, in a sample of builds" {
  timeout 200 "$BATS_TEST_DIRNAME/survey.py" --reach 85 --sample 2 "$SERVERS"/serve_*
}

@test "no generated handler that carries state overlaps" {
  timeout 200 "$BATS_TEST_DIRNAME/generate.py" --count 60 --reach 85
}

@test "handlers on either side of a rule get their verdicts" {
  timeout 200 "$BATS_TEST_DIRNAME/fragments.py" --reach 100
}

@test "only programs that are not known to change nothing must take turns" {
  probe serve_popen -O2
  [ "$(reported notes)" = forks ]
  probe serve_http_mmap_cgi -O2
  [ "$(reported notes)" = "forks any-child unknown-programs" ]
}

@test "the reason names the variable, descriptor or file" {
  probe count_global -O2
  [[ $(reported reason) == "the variable 'visitors' carries over"* ]]
  probe count_global -O2 -s
  [[ $(reported reason) == "the variable at server+0x"* ]]
  probe relay_shared_backend -O2
  [[ $(reported reason) == "write uses descriptor "[0-9]* ]]
  probe count_in_errno -O2
  [[ $(reported reason) == "errno or h_errno is used where no call has failed"* ]]
  probe count_file -O2
  [[ $(reported reason) == *"the file 'counter'"* ]]
}

@test "scratch is the buffer and little else" {
  probe echo_static_buffer -O2
  [ "$(reported scratch)" = 256 ]
  probe echo_heap_buffer -O2
  [ "$(reported scratch)" = 264 ]
  probe echo_stack_buffer -O2
  [ -z "$(reported scratch)" ]
  (($(reported stack) >= 256 && $(reported stack) < 384))
}

@test "the runtime is told of stop flags, children and select" {
  probe echo_web_style -O2
  [ "$(reported notes)" = "signal-flag forks any-child daemons" ]
  probe serve_stamped_log -O2
  [ "$(reported notes)" = "signal-flag select" ]
}

@test "best effort finds the scratch and leaves carried state out" {
  PROBE_BEST_EFFORT=1 probe keep_count_beside_buffer -O2
  [ "$(reported verdict)" = serial ]
  [ "$(reported scratch)" = 256 ]
}

@test "an interpreter is refused after a bounded search" {
  run -0 timeout 20 env LD_PRELOAD="$PROBE" python3 -c \
    'import socket; socket.create_server(("127.0.0.1", 0)).accept()'
  [ "$(reported verdict)" = serial ]
  (($(reported steps) < 100000))
}

@test "every step in the table of effects is carried out somewhere" {
  cd "$ROOT/shim/x86_64/analysis"
  local word
  for word in $(sed -n '/R"(/,/^)";/p' effect_table.cpp | tr '\n' ' ' | grep -oP ':\K[^;]*' |
    sed 's/([^)]*)//g' | tr ' ' '\n' | sort -u); do
    grep -qF "verb(\"$word\")" library*.cpp || fail "no step $word"
  done
}
