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

@test "the behaviour programs pass on glibc 2.39" {
  command -v micromamba || skip "needs micromamba"
  run env LOOPS=2 "$BATS_TEST_DIRNAME/on_glibc" 2.39
  ((status == 0)) || fail "$(grep -v '^ok ' <<<"$output" | sed 's/^/  /')"
  (($(grep -c '^ok ' <<<"$output") > 100))
}
