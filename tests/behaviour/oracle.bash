# Runs a behaviour program natively and under the shim, and compares. A test is named AREA/PROGRAM,
# perhaps followed by a space and a remark.
#
#   GLIBC_DIR       a folder with another glibc's loader and libraries, to run the programs on
#   GUEST           the pipes to another machine to run them on: see scripts/lib/in_guest
#   LIMIT           the seconds that a program may take (default 30)
#   LOOPS           the values of COSHIM_LOOPS to try (default "1 2")
#   PRELOAD_BEFORE  another library to preload, ahead of the shim
#   PRELOAD_AFTER   the same, behind it

setup() {
  # Open to all, since some programs give up root before their statistics are written.
  SCRATCH=$(mktemp -d)
  chmod 755 "$SCRATCH"
  PROGRAM=$BUILD/tests/behaviour/${BATS_TEST_DESCRIPTION%% *}
}

teardown() { rm -rf "$SCRATCH"; }

# run_program NAME [VARIABLE=VALUE]...: runs in the new folder $RESULT, leaving out and err there.
run_program() {
  local loader=() guest=() status=0
  [[ -z ${GLIBC_DIR-} ]] ||
    loader=("$GLIBC_DIR/ld-linux-x86-64.so.2" --library-path "$GLIBC_DIR:/usr/lib/x86_64-linux-gnu")
  RESULT=$SCRATCH/$1
  [[ ! -e $RESULT ]] || rm -r "$RESULT"
  mkdir -m 777 "$RESULT"
  [[ -z ${GUEST-} ]] || guest=("$ROOT/scripts/lib/in_guest" "$RESULT")
  "${guest[@]}" timeout -s KILL "${LIMIT:-30}" env --default-signal -C "$RESULT" "${@:2}" "${loader[@]}" "$PROGRAM" \
    </dev/null >"$RESULT/out" 2>"$RESULT/err" 3>&- 4>&- || status=$?
  [[ $1 != native || $status != 77 ]] || skip "$(<"$RESULT/out")"
  ((status == 0)) || fail "$PROGRAM ($1): exit status $status" "$(<"$RESULT/err")"
}

run_natively() { run_program native LD_PRELOAD="${PRELOAD_BEFORE-} ${PRELOAD_AFTER-}"; }

# run_shimmed LOOPS: must succeed, and print what the native run printed.
run_shimmed() {
  run_program "loops-$1" LD_PRELOAD="${PRELOAD_BEFORE-} $SHIM ${PRELOAD_AFTER-}" COSHIM_LOOPS="$1" \
    COSHIM_STATS="$SCRATCH/loops-$1/stats.%p"
  diff -u "$SCRATCH/native/out" "$RESULT/out"
}

expect_silence() { [[ ! -s $RESULT/err ]] || fail "unexpected on stderr:" "$(<"$RESULT/err")"; }

# expect_explanation PATTERN: stderr has one line, and it matches.
expect_explanation() {
  [[ $(wc -l <"$RESULT/err") == 1 ]] || fail "expected one line:" "$(<"$RESULT/err")"
  grep -Eiq "^coshim: .*($1)" "$RESULT/err" || fail "expected a line about $1:" "$(<"$RESULT/err")"
}

# expect_dedications KINDS: so many different lines tell of them, and no process says one twice.
expect_dedications() {
  local lines
  lines=$(sort "$RESULT/err" | uniq -c | awk -v most="${PROCESSES:-1}" '
    { print ($1 <= most && /coshim: a thread .* of (its|their) own$/ ? "right" : "wrong") }')
  [[ $lines != *wrong* && $(wc -w <<<"$lines") == "$1" ]] || fail "expected $1 kinds:" "$(<"$RESULT/err")"
}

# expect_stat NAME -ge|-le NUMBER, for the process with the largest value.
expect_stat() {
  test "$(largest_stat "$1" "$RESULT"/stats.*)" "$2" "$3" ||
    fail "expected $* in:" "$(cat "$RESULT"/stats.*)"
}

expect_mode() {
  grep -qx "mode $1" "$RESULT"/stats.* || fail "expected mode $1 in:" "$(cat "$RESULT"/stats.*)"
}

# like_linux [NAME -ge|-le NUMBER]...: behaves as it does natively, silently and on coroutines.
# Each thread that support/threads.h starts checks that it is one. A bound on kernel_threads_peak is for two
# loops, and each further loop adds one.
like_linux() {
  local loops i bound
  run_natively
  for loops in ${LOOPS:-1 2}; do
    EXPECT_COROUTINES=yes run_shimmed "$loops"
    expect_silence
    expect_mode threads
    expect_stat coroutines_started -ge 2 # The main thread is one.
    for ((i = 1; i <= $#; i += 3)); do
      bound=("${@:i:3}")
      [[ ${bound[0]} != kernel_threads_peak ]] || bound[2]=$((bound[2] + (loops > 2 ? loops - 2 : 0)))
      expect_stat "${bound[@]}"
    done
  done
}

# like_linux_with_dedication [KINDS]: the same, for a program in which some thread needs a kernel thread of
# its own and is told so. PROCESSES is how many may be told.
like_linux_with_dedication() {
  local loops
  run_natively
  for loops in ${LOOPS:-1 2}; do
    EXPECT_COROUTINES=yes run_shimmed "$loops"
    expect_dedications "${1:-1}"
    expect_mode threads
    expect_stat dedicated_threads -ge 1
  done
}
