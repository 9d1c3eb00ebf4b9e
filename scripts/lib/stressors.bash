# The suite "stress-ng" of scripts/conformance.

# Each line is a stressor, then the options that bound it.
STRESSORS='
exit-group
malloc --malloc-pthreads 8 --malloc-bytes 64K --malloc-max 1024
mcontend
membarrier
mutex --mutex-procs 8
nanosleep
pthread --pthread-max 64
sem --sem-procs 8
sleep --sleep-max 64
futex
alarm
bad-altstack
itimer
kill
sigabrt
sigchld
sigfd
sigfpe
sigio
signal
signest
sigpending
sigpipe
sigq
sigrt
sigsegv
sigsuspend
sigtrap
timer
epoll
poll
sock
sockabuse
sockfd
sockmany
sockpair
udp'

# stress_cases PATTERN
stress_cases() {
  cc -shared -fPIC -o "$LOGS/with_thread.so" "$ROOT/scripts/lib/with_thread.c"
  awk 'NF { print $1 }' <<<"$STRESSORS" | matching "$1"
}

# stress_case NAME [VARIABLE=VALUE]...: in namespaces of its own, where there is no network but loopback and
# no other process to signal.
stress_case() {
  local options
  read -ra options < <(awk -v name="$1" '$1 == name { $1 = ""; print }' <<<"$STRESSORS")
  # shellcheck disable=SC2016 # The inner shell expands them.
  limited 120 unshare --map-root-user --net --pid --kill-child --mount-proc bash -c '
    ip link set lo up && ulimit -n 1024 || exit
    while [[ $1 == *=* ]]; do export "$1" && shift; done
    LD_PRELOAD="${LD_PRELOAD-} $0" "$@"
    exit' "$LOGS/with_thread.so" "${@:2}" stress-ng "--$1" 2 "${options[@]}" --timeout 3 --verify --metrics-brief
}
