#!/usr/bin/env bats
# shellcheck disable=SC2016 # The programs under test expand these variables.
load launcher

@test "threads become coroutines" {
  runs_coroutines "$BUILD/coshim"
}

@test "the pid, status and fatal signal are the program's, and the launcher is silent" {
  run -0 bash -c 'echo $$; exec "$BUILD/coshim" sh -c "echo \$\$"'
  [ "${#lines[@]}" = 2 ]
  [ "${lines[0]}" = "${lines[1]}" ]
  run -42 coshim run sh -c 'exit 42'
  run -143 coshim sh -c 'kill $$'
}

@test "the program gets its arguments and descriptors untouched" {
  run -0 coshim --loops 2 printf '<%s>' --help --loops= -- '' '[a,b]' 'c d' ++ check
  [ "$output" = '<--help><--loops=><--><><[a,b]><c d><++><check>' ]
  [ "$(coshim ls /proc/self/fd)" = "$(timeout 20 ls /proc/self/fd)" ]
}

@test "a program may be named like a command or an option" {
  script check '#!/bin/sh' 'echo mine'
  cp check ./--pin
  [ "$(PATH=$PWD:$PATH coshim run check)" = mine ]
  [ "$(PATH=$PWD:$PATH coshim -- check)" = mine ]
  [ "$(PATH=$PWD:$PATH coshim -- --pin)" = mine ]
}

@test "flags become variables, and override them" {
  COSHIM_LOOPS=junk COSHIM_PIN=1 run -0 coshim --loops=9 --loops=3 --no-pin --overlap Never --stats 's.%p' \
    printenv COSHIM_LOOPS COSHIM_PIN COSHIM_OVERLAP COSHIM_STATS
  [ "${lines[*]}" = "3 false Never $(pwd -P)/s.%p" ]
  COSHIM_STATS=/missing/folder run -0 coshim --stats= echo ran
  [ "$output" = ran ]
  run -0 coshim --verbose true
  says "coshim: LD_PRELOAD="
}

@test "a bad value is named, with what is allowed" {
  run -125 coshim --loops=1025 true
  [ "$output" = "coshim: bad value '1025' for --loops: expected auto, or a number from 1 to 1024" ]
  COSHIM_OVERLAP=$'\e[2J' run -125 coshim true
  [ "$output" = "coshim: bad value '\\x1b[2J' for COSHIM_OVERLAP: expected auto, always or never" ]
  run -125 coshim --pin=perhaps true
  says "expected yes or no"
  run -125 coshim --stats=missing/file true
  says "its folder does not exist"
  run -125 coshim --stats=. true
  says "it is a folder"
}

@test "a stats path that may not be written is refused before the program starts" {
  mkdir -m 555 locked
  local without=()
  ((EUID != 0)) || without=(setpriv --bounding-set=-all --inh-caps=-all)
  run -125 timeout 20 "${without[@]}" "$BUILD/coshim" --stats=locked/counters true
  says "locked/counters: Permission denied"
  run -0 timeout 20 "${without[@]}" "$BUILD/coshim" --stats=/dev/null true
}

@test "a mistyped or misplaced command gets the list of commands" {
  run -127 coshim stakcs 1
  says "is one of: run check compare list ps stacks stats top"
  run -127 coshim --verbose stacks 1
  says "A command comes first"
  run -127 coshim run stakcs
  [ "${#lines[@]}" = 1 ]
}

@test "a bare preload warns of a bad value and carries on" {
  run -0 env LD_PRELOAD="$(coshim printenv LD_PRELOAD)" COSHIM_LOOPS=many true
  says "COSHIM_LOOPS"
  says "from 1 to 1024"
}

@test "a wrong command line exits 125" {
  run -125 coshim
  says "PROGRAM is required"
  run -125 coshim run --
  run -125 coshim --loops
  run -125 coshim --lops=2 true
  says "unknown option --lops=2"
  run -125 coshim check
}

@test "programs that cannot start exit 126 or 127, as with env" {
  run -127 coshim no-such-program
  says "no-such-program: No such file"
  run -127 coshim ''
  touch plain
  mkfifo fifo
  chmod +x fifo
  for program in ./plain ./fifo /; do run -126 coshim "$program"; done
  PATH=$PWD:$PATH run -126 coshim plain
  compile orphan 'int main() {}' -Wl,--dynamic-linker=/missing/ld.so
  run -127 coshim ./orphan
  says "its loader /missing/ld.so"
}

@test "the search of PATH passes over what cannot be executed" {
  mkdir -p first/true second
  touch second/true
  PATH=$PWD/first:$PWD/second:$PATH coshim true
}

@test "LD_PRELOAD keeps its entries in order, and has the library once" {
  compile a.so '' -shared
  compile b.so '' -shared
  LD_PRELOAD="./a.so ./b.so" run -0 coshim "$BUILD/coshim" printenv LD_PRELOAD
  [ "$output" = "./a.so:./b.so:$(coshim printenv LD_PRELOAD)" ]
}

@test "children are shimmed, unless --no-children" {
  loads_shim coshim env
  run -1 loads_shim coshim --no-children env
  loads_shim coshim --no-children
}

@test "scripts run, with or without a #! line" {
  local line='grep -q libcoshim.so /proc/$$/maps && echo "$0 $1"'
  script direct '#! /bin/sh -e' "$line"
  script by_env '#!/usr/bin/env sh' "$line"
  script split '#!/usr/bin/env -S sh -e' "$line"
  script bare "$line"
  for name in direct by_env split bare; do
    [ "$(coshim "./$name" word)" = "./$name word" ]
    [ "$(coshim --no-children "./$name" word)" = "./$name word" ]
  done
}

@test "a script's faulty interpreter is named" {
  script dos $'#!/bin/sh\r'
  run -127 coshim ./dos
  says 'its interpreter /bin/sh\x0d'
  script loop '#!./loop'
  run -126 coshim ./loop
  says "too many levels"
}

@test "the library may be under a name with a space, a colon or a dollar" {
  for folder in 'a b' 'a:b' '$LIB'; do
    mkdir "$folder"
    cp "$BUILD/coshim" "$SHIM" "$folder"
    LAUNCHER=./$folder/coshim loads_shim coshim env -C /
    LAUNCHER=./$folder/coshim run -1 loads_shim coshim --no-children env
  done
  XDG_CACHE_HOME="$PWD/c d" LAUNCHER='a b/coshim' run -125 coshim true
  says XDG_CACHE_HOME
}

@test "the library is found through a link to the launcher, and never in the working directory" {
  mkdir bin
  ln -s "$BUILD/coshim" bin/link
  LAUNCHER=bin/link loads_shim coshim
  cp "$BUILD/coshim" bin
  cp "$SHIM" .
  LAUNCHER=bin/coshim run -125 coshim true
  says "tried $(pwd -P)/bin/libcoshim.so and"
  head -c 2000 "$SHIM" >bin/libcoshim.so
  LAUNCHER=bin/coshim run -125 coshim true
  says truncated
}
