#!/usr/bin/env bats

load ../helpers

@test "every behaviour program has a test" {
  local source missing=()
  cd "$BATS_TEST_DIRNAME"
  for source in */*.c */*.cpp; do
    [[ -e $source && $source != support/* ]] || continue
    grep -q "^@test \"${source%.*}[\" ]" "${source%/*}.bats" || missing+=("$source")
  done
  ((${#missing[@]} == 0)) || fail "not run by any test:" "${missing[@]}"
}

# passes_with VARIABLE=VALUE COMMAND...
passes_with() {
  local log
  log=$(env "$@" 2>&1) || fail "$(grep -v '^ok ' <<<"$log" | sed 's/^/  /')"
  (($(grep -c '^ok ' <<<"$log") > 100))
}

@test "the behaviour programs pass on eight loops" { passes_with LOOPS=8 "$BATS_TEST_DIRNAME/side_by_side"; }

@test "the behaviour programs pass on glibc 2.39" {
  command -v micromamba || skip "needs micromamba"
  passes_with LOOPS=2 "$BATS_TEST_DIRNAME/on_glibc" 2.39
}

@test "the state that a forked child clears starts as zero bytes" {
  objcopy --dump-section coshim_per_process="$BATS_TEST_TMPDIR/state" "$SHIM" "$BATS_TEST_TMPDIR/copy"
  [ -s "$BATS_TEST_TMPDIR/state" ]
  [ "$(tr -d '\0' <"$BATS_TEST_TMPDIR/state" | wc -c)" = 0 ]
}
