# Loaded by the tests of inspection. bats sets output and stderr.
# shellcheck disable=SC2154
load ../launcher/launcher

THREADED=$BUILD/tests/inspect/threaded
export THREADED ITERATIVE=$BUILD/tests/inspect/iterative SCRIPT=$ROOT/launcher/inspect/coshim-gdb.py

teardown() {
  local each
  for each in "${started[@]}"; do kill -KILL "$each" 2>/dev/null || true; done
  [[ ! -f log ]] || awk '$1 == "semaphore" { print $2 }' log | xargs -rn1 ipcrm -s
}

# background COMMAND...: sets pid. The test's end kills it.
background() {
  "$@" >>log 2>&1 3>&- &
  pid=$!
  started+=("$pid")
}

# address_of PATH: the local address of the socket that a path in /proc stands for.
address_of() {
  local inode
  inode=$(stat -Lc %i "$1") || return
  ss -4tnHe state listening state established | awk -v inode="ino:$inode " '$0 ~ inode { print $4 }'
}

# A server's listener is its first descriptor.
find_port() { port=$(address_of "/proc/$pid/fd/3" | cut -d: -f2) && [[ $port ]]; }

# serve [OPTION]... PROGRAM [ARG]...: starts a server under coshim, and sets pid and port.
serve() {
  background "$BUILD/coshim" "$@"
  retry find_port
}

# connect: opens a connection that has been served once, as descriptor $client.
connect() {
  exec {client}<>"/dev/tcp/127.0.0.1/$port"
  echoes
}

echoes() {
  local reply
  echo "hello $client" >&"$client"
  read -r -t 20 -u "$client" reply
  [[ $reply == "hello $client" ]]
}

client_address() { address_of "/proc/self/fd/$client"; }

# holds COMMAND FILTER [JQ-ARGUMENT]...: the filter is true of the command's JSON.
holds() { coshim "$1" --json "$pid" >"$1.json" && jq -e "${@:3}" "$2" "$1.json" >/dev/null; }

# waiting COUNT: until that many coroutines are parked.
waiting() { retry holds ps "[.coroutines[] | select(.state == \"waiting\")] | length == $1"; }

# row NAME FILTER: the filter is true of that coroutine in the last ps.json.
row() {
  jq -e --arg name "$1" ".coroutines[] | select(.name == \$name) | $2" ps.json >/dev/null ||
    fail "not true of $1: $2" "$(cat ps.json)"
}

id_of() { jq --arg name "$1" 'first(.coroutines[] | select(.name == $name)).id' ps.json; }

# shows REGEX: a line of the last `run` matches.
shows() { grep -qE -- "$1" <<<"$output" || fail "expected: $1" "got: $output"; }

# lacks REGEX: none does.
lacks() { ! grep -qE -- "$1" <<<"$output" || fail "unexpected: $1" "in: $output"; }

# line_of TEXT FILE: where a test program has it.
line_of() { grep -n -- "$1" "$ROOT/tests/inspect/$2" | cut -d: -f1; }

state() { awk '$1 == "State:" { print $2 }' "/proc/$pid"/task/*/status | sort -u | paste -sd ''; }
in_state() { [[ $(state) == "$1" ]]; }
is_free() { [[ $(state) != *[tT]* ]] && ! grep -q '^TracerPid:.[1-9]' "/proc/$pid"/task/*/status; }
