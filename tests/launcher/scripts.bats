#!/usr/bin/env bats
# shellcheck disable=SC2016 # The inner shell expands $0.
load launcher

# includes FOLDER NAME: checks a tree in which a file of that folder has that include.
includes() {
  rm -rf tree
  mkdir -p "tree/$1"
  echo "#include $2" >"tree/$1/file.h"
  "$ROOT/scripts/check_includes" tree
}

@test "includes may point only down the layers" {
  includes core '"asm/switch.h"'
  includes shim/io '"core/loop.h"'
  includes shim/threads/signals '"shim/threads/scheduler/thread.h"'
  includes shim/arch '"shim/x86_64/machine.h"'
  includes launcher '"shim/inspect/layout.h"'
  includes launcher '<asm/ptrace.h>'
  run -1 includes asm '"core/loop.h"'
  run -1 includes core '<shim/hooks.h>'
  run -1 includes core '"core/../shim/hooks.h"'
  run -1 includes shim/io '"launcher/run.h"'
  run -1 includes shim/io '"neighbour.h"'
  run -1 includes launcher '"shim/hooks.h"'
  run -1 includes launcher '"core/loop.h"'
  run -1 includes launcher '"asm/switch.h"'
  run -1 includes shim/threads/scheduler '"shim/threads/signals/routing.h"'
  run -1 includes shim/x86_64 '"shim/threads/start.h"'
  run -1 includes shim/io '"shim/x86_64/machine.h"'
  run -1 includes shim/analysis/search '"shim/analysis/x86_64/machine.h"'
  run -1 includes shim/analysis/image '"shim/analysis/analysis.h"'
  run -1 includes shim/unlisted '"core/loop.h"'
}

@test "folders that rank alike may not form a circle" {
  includes shim/io/one '"shim/io/other/file.h"'
  mkdir tree/shim/io/other
  echo '#include "shim/io/one/file.h"' >tree/shim/io/other/file.h
  run -1 "$ROOT/scripts/check_includes" tree
  [[ $output == *loop* ]]
}

@test "the demo ends by itself under a low descriptor limit, and shows both gains" {
  run -0 bash -c 'ulimit -n 200 && exec timeout 200 "$0"' "$ROOT/scripts/demo"
  says "only 100 connections"
  awk '/Kernel threads/ { shown = $3 > 100 && $4 <= 8 } END { exit !shown }' <<<"$output"
  says "native   no answer"
  says 'coshim   answered "hello"'
}

@test "the test script's help names every stage" {
  local stage
  run -0 "$ROOT/scripts/test" --help
  while read -r stage; do
    says " $stage"
  done < <(sed -n 's/^stage_\([a-z]*\)().*/\1/p' "$ROOT/scripts/test")
}
