#!/usr/bin/env bats

load ../helpers

@test "the soak itself passes natively" {
  run -0 timeout 100 "$ROOT/scripts/soak" --native 1 1
}

@test "a short soak finds no wrong byte, hang or leak" {
  run -0 timeout 100 "$ROOT/scripts/soak" 4 1
  [[ $output == *coroutines* ]]
}

@test "so does one on a single loop, where writes are combined" {
  COSHIM_LOOPS=1 run -0 timeout 100 "$ROOT/scripts/soak" 2 1
}

@test "the soak refuses a time that is not a number" {
  run -1 "$ROOT/scripts/soak" soon
  [[ $output == *"whole numbers"* ]]
}
