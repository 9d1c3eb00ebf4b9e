#!/usr/bin/env bats
# The option table, --help, the manual page and the completions describe one product.
load launcher

COMPLETION=$ROOT/launcher/completion

flags() { grep -oE -- '--[a-z][a-z-]*' | sort -u; }
variables() { grep -oE 'COSHIM_[A-Z_]+' | sort -u; }
manual() { groff -man -Tascii -rHY=0 -P-cbou "$ROOT/docs/coshim.1"; }
section() { manual | sed -n "/^$1/,/^[A-Z]/p"; }
run_options() { coshim --help | sed -n '/^Options of run/,$p'; }

# completions WORD...: what bash offers for the last word.
completions() {
  # shellcheck source=launcher/completion/coshim.bash
  source "$COMPLETION/coshim.bash"
  COMP_WORDS=(coshim "$@") COMP_CWORD=$#
  _coshim || true
  printf '%s\n' "${COMPREPLY[@]}"
}

@test "--help and the manual name the table's variables" {
  variables <"$ROOT/shim/settings/options.h" >table
  [ -s table ]
  run_options | variables | diff table -
  section OPTIONS | variables | diff table -
}

@test "the manual and both completions have the flags of --help" {
  run_options | flags >help
  grep -qx -- --loops help
  section OPTIONS | flags | diff help -
  completions run -- | sort | diff help -
  sed -n '/^  run)/,/;;/p' "$COMPLETION/_coshim" | flags | diff help -
}

@test "the manual and both completions have every command of --help, with its flags" {
  local command flag commands
  commands=$(coshim --help | sed -n '/^Commands:/,/^$/s/^  \([a-z]*\) .*/\1/p')
  [[ $commands == run*check* ]]
  for command in $commands; do
    section COMMANDS | grep -qE "^ {7}$command( |$)"
    completions '' | grep -qx "$command"
    grep -q "^  '$command:" "$COMPLETION/_coshim"
    for flag in $(coshim --help | grep " coshim $command " | flags); do
      section SYNOPSIS | paste -sd " " | sed 's/coshim /\n&/g' | grep "coshim $command " | grep -q -- "$flag"
      completions "$command" -- | grep -qx -- "$flag"
      grep -qE -- "$flag=?\[" "$COMPLETION/_coshim"
    done
  done
}

@test "the manual and the zsh completion are well formed" {
  run -0 groff -man -ww -z "$ROOT/docs/coshim.1"
  [ -z "$output" ]
  zsh -n "$COMPLETION/_coshim"
}

@test "bash completes values, then a program, then files" {
  touch some-file
  [ "$(completions --overlap = al)" = always ]
  [ "$(completions run --overlap n)" = never ]
  completions --loops = 2 --pin printen | grep -qx printenv
  [ "$(completions -- cat some-)" = some-file ]
  [ "$(completions top --sort = c)" = cpu ]
  [ "$(completions compare --load true --overlap n)" = never ]
  completions ps '' | grep -qx $$
}

@test "--version gives the project's" {
  [ "$(coshim --version)" = "coshim $(sed -n 's/^CMAKE_PROJECT_VERSION:.*=//p' "$BUILD/CMakeCache.txt")" ]
}
