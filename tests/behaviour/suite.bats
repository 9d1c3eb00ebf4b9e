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
