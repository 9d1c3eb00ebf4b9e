#!/usr/bin/env bats
# Unmodified servers from Debian, with curl as the client.

load ../../helpers

CLIENTS=24
MAX_KERNEL_THREADS=8

setup_file() {
  mkdir "$BATS_FILE_TMPDIR/www"
  # 512 KiB for each client, with no line in common.
  for n in $(seq $CLIENTS); do seq $((1000000 + n * 65536)) $((1065535 + n * 65536)) >"$BATS_FILE_TMPDIR/www/$n"; done
}

setup() {
  WWW=$BATS_FILE_TMPDIR/www
  SHIMMED=(env LD_PRELOAD="$SHIM" COSHIM_LOOPS=2 COSHIM_STATS=stats)
  servers=()
  cd "$BATS_TEST_TMPDIR" || return
}

teardown() {
  local pid
  for pid in "${servers[@]}"; do kill -KILL "$pid" 2>/dev/null || true; done
  tail -n 20 log
}

listening() { [[ $(ss -Hltn "src 127.0.0.1:$1") ]]; }
ended() { ! kill -0 "$1" 2>/dev/null; }

# serve COMMAND...: starts a server, with a free port in place of the word PORT. Sets $port and $server.
serve() {
  # Below the ephemeral range, where no client can take it first.
  until port=$((20000 + RANDOM % 12000)) && [[ ! $(ss -Htan "sport = :$port") ]]; do :; done
  "${@//PORT/$port}" </dev/null >>log 2>&1 3>&- &
  server=$!
  servers+=("$server")
  retry listening "$port"
}

serve_civetweb() {
  serve "$@" civetweb -listening_ports 127.0.0.1:PORT -document_root "$WWW" -num_threads 50 \
    -enable_keep_alive yes -keep_alive_timeout_ms 30000
}

# check_bodies PORT [CURL-OPTION]...: every client fetches its own body twice, holding its connection between.
check_bodies() {
  local n client clients=()
  for n in $(seq $CLIENTS); do
    curl -q -fsS --noproxy '' --proxy '' --max-time 60 --rate 2/s "${@:2}" "http://127.0.0.1:$1/$n"{,} >"got.$n" 3>&- &
    clients+=($!)
  done
  for client in "${clients[@]}"; do wait "$client"; done
  for n in $(seq $CLIENTS); do cat "$WWW/$n"{,} | cmp - "got.$n"; done
}

stop_and_check_threads() {
  kill -TERM "$server"
  retry ended "$server"
  cat stats
  grep -qx 'mode threads' stats
  (($(largest_stat coroutines_started stats) >= CLIENTS))
  (($(largest_stat kernel_threads_peak stats) <= MAX_KERNEL_THREADS))
  run -1 grep '^coshim:' log
}

@test "civetweb's thread pool runs on coroutines" {
  serve_civetweb "${SHIMMED[@]}"
  check_bodies "$port"
  stop_and_check_threads
}

@test "microsocks relays with a coroutine for each connection" {
  serve_civetweb env
  local origin=$port
  serve "${SHIMMED[@]}" microsocks -i 127.0.0.1 -p PORT
  check_bodies "$origin" --socks5 "127.0.0.1:$port"
  grep -q "connected to 127.0.0.1:$origin" log
  stop_and_check_threads
}

@test "Python's threading HTTP server runs on coroutines" {
  serve "${SHIMMED[@]}" /usr/bin/python3 -m http.server --bind 127.0.0.1 --protocol HTTP/1.1 --directory "$WWW" PORT
  check_bodies "$port"
  stop_and_check_threads
}
