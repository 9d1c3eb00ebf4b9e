#!/usr/bin/env bats
# Which programs can take the preload, and what check says of them.
load launcher

teardown() { [[ -z ${public-} ]] || rm -r "$public"; }

# refused PROGRAM TEXT: by run and by check alike.
refused() {
  run -125 coshim "$1"
  says "$2"
  run -125 coshim check "$1"
  says "$2"
}

# has_shape TEXT FUNCTION...: check says so of a program that imports these.
has_shape() {
  compile program "int main() { $(printf '%s();' "${@:2}") }" -fno-builtin -std=gnu89 -pthread
  run -0 coshim check ./program
  says "Shape:      $1"
}

@test "static programs are refused, also as interpreters" {
  compile static 'int main() {}' -static
  compile static_pie 'int main() {}' -static-pie
  script direct '#!./static'
  script by_env '#!/usr/bin/env ./static'
  for program in static static_pie direct by_env; do refused "./$program" "statically linked"; done
}

@test "the loader, which looks static, takes the preload" {
  loads_shim coshim "$(ldd /bin/sh | grep -o '/.*/ld-linux[^ ]*')" /usr/bin/env
}

@test "other architectures and musl are refused" {
  cp /bin/true foreign
  printf '\x28' | dd of=foreign bs=1 seek=18 conv=notrunc status=none # e_machine
  refused ./foreign "another architecture, Arm"
  compile musl 'int main() {}' -Wl,--dynamic-linker=/lib/ld-musl-x86_64.so.1
  refused ./musl musl
}

@test "a setuid bit that changes nothing is no obstacle" {
  cp "$(command -v grep)" mine
  chmod u+s,g+s mine
  coshim ./mine -q libcoshim.so /proc/self/maps
  run -0 coshim check ./mine
  says "the preload is ignored for users who gain"
}

@test "privileged programs are refused exactly when the loader would ignore the preload" {
  ((EUID == 0)) || skip "needs root, to make programs of other users"
  public=$(mktemp -d)
  chmod 755 "$public"
  cd "$public"
  cp "$BUILD/coshim" "$SHIM" .
  compile plain '#include <sys/auxv.h>
    int main() { return getauxval(AT_SECURE) ? 125 : 0; }'
  install -m 4755 plain setuid
  install -m 4711 plain unreadable
  install -m 2755 plain setgid
  install -m 2745 plain lock_bit
  install -m 4755 -o 65534 plain nobodys
  for flags in ep p i; do cp plain "cap_$flags" && setcap "cap_net_bind_service=$flags" "cap_$flags"; done
  script script '#!./plain'
  chmod u+s script

  local nobody='--reuid=65534 --regid=65534 --clear-groups' program caller as expected
  for program in plain setuid unreadable setgid lock_bit nobodys cap_ep cap_p cap_i script; do
    for caller in --reuid=0 "$nobody" "$nobody --no-new-privs" "$nobody --inh-caps=+net_bind_service"; do
      read -ra as <<<"setpriv $caller env"
      run "${as[@]}" "./$program"
      expected=$status
      run "${as[@]}" ./coshim "./$program"
      [ "$status" = "$expected" ] || fail "$program for $caller: $status, not $expected" "$output"
      [ "$status" = 0 ] || says "the loader would ignore LD_PRELOAD"
    done
  done
}

@test "a program with a sanitizer runs natively" {
  compile checked 'int main() { return 7; }' -fsanitize=address
  ASAN_OPTIONS=detect_leaks=0 run -7 coshim ./checked
  [ "$output" = "coshim: ./checked runs natively: it is built with a sanitizer, AddressSanitizer" ]
  run -0 coshim check ./checked
  says "runs it natively"
}

@test "check points to a file of that name in the working directory" {
  touch only-here
  run -127 coshim check only-here
  says "there is ./only-here, but it is not executable"
  chmod +x only-here
  run -127 coshim check only-here
  says "try ./only-here"
}

@test "check knows a Go program by its build information" {
  compile gopher '__attribute__((section(".go.buildinfo"))) char info[] = "Go"; int main() {}'
  run -0 coshim check ./gopher
  says "runs it natively"
  says "a Go program"
}

@test "check tells the shapes of servers apart" {
  has_shape "iterative: one" accept read
  has_shape "accepts connections and can start threads, perhaps" accept4 pthread_create
  has_shape "forks per connection" accept fork
  has_shape "an event loop" accept epoll_wait
  has_shape "iterative, or an event loop" accept poll
  has_shape "unknown: it can start threads and run an event loop" accept epoll_wait pthread_create
  has_shape "an event loop, and perhaps threads" accept epoll_wait dlopen
  has_shape "accepts connections, perhaps for threads" accept dlopen
  has_shape "can start threads, and has no accept" pthread_create
  has_shape "can start threads, and has no accept" thrd_create
  has_shape "no sign of threads or of accept" puts
  has_shape "unknown: it can load more code" dlopen
  has_shape "unknown: it can start other programs" execv
}

@test "check finds a server in a library of the program's" {
  mkdir lib
  compile lib/libserve.so 'int accept(), pthread_create(); int serve() { return accept() + pthread_create(); }' \
    -shared -fPIC
  # shellcheck disable=SC2016 # The loader expands it.
  compile near 'int serve(); int main() { return serve(); }' -Llib -lserve '-Wl,-rpath,$ORIGIN/lib'
  compile far 'int serve(); int main() { return serve(); }' -Llib -lserve
  run -0 coshim check ./near
  says "libserve.so can accept connections"
  says "libserve.so can start threads"
  LD_LIBRARY_PATH=$PWD/lib run -0 coshim check ./far
  says "Shape:      unknown: its libraries may accept connections and start threads"
  echo damaged >lib/libserve.so
  run -0 coshim check ./near
  says "Shape:      unknown: some of its libraries are missing"
  says "libserve.so cannot be found or read"
}

@test "check follows libraries of libraries, and does not rule out their threads" {
  compile libdeep.so 'int pthread_create(); int deep() { return pthread_create(); }' -shared -fPIC
  compile libpool.so 'int deep(); int pool() { return deep(); }' -shared -fPIC -L. -ldeep "-Wl,-rpath,$PWD"
  compile events 'int pool(), accept(), epoll_wait(); int main() { return pool() + accept() + epoll_wait(); }' \
    -L. -lpool "-Wl,-rpath,$PWD"
  coshim check --json ./events | jq -e '.libraries == ["libdeep.so can start threads"] and .in_the_way == [] and
    .shape == "an event loop, and perhaps threads that a library starts"'
}

@test "check takes a whole command line" {
  run -0 coshim check sleep --help 1
  says "Preload:    possible"
  run -125 coshim check --verbose sleep
  says "unknown option --verbose"
}

@test "check runs nothing, and prints no control characters" {
  script $'odd\e[2J' '#!/bin/sh' 'touch ran'
  run -0 coshim check $'./odd\e[2J'
  says './odd\x1b[2J, a script for /bin/sh'
  [ ! -e ran ]
}

@test "files that are no programs get a clear message" {
  printf 'GIF89a\0\0' >picture
  script text 'some words'
  compile object 'int x;' -c
  compile library 'int x;' -shared -Wl,-soname,library
  chmod +x picture object
  for file in picture text; do
    run -126 coshim check "./$file"
    says "not an ELF program"
  done
  for file in object library; do
    run -126 coshim check "./$file"
    says "not a program"
  done
  run -127 coshim check ./missing
}

@test "a program cut at any length is called truncated" {
  local size length
  size=$(stat -Lc %s /bin/true)
  for length in 4 20 63 64 100 700 4096 $((size / 2)) $((size - 1)); do
    head -c "$length" /bin/true >short
    chmod +x short
    run coshim check ./short
    says truncated
  done
}

@test "damaged headers never crash check" {
  local size round
  size=$(stat -Lc %s /bin/true)
  RANDOM=1
  for ((round = 0; round < 60; round++)); do
    cp /bin/true damaged
    # The ELF and program headers come first, and the section headers last.
    for offset in $((4 + RANDOM % 60)) $((64 + RANDOM % 700)) $((size - 1 - RANDOM % 1900)); do
      printf '\xff' | dd of=damaged bs=1 seek="$offset" conv=notrunc status=none
    done
    run coshim check ./damaged
    [[ $status =~ ^(0|125|126|127)$ ]] || fail "round $round: status $status" "$output"
  done
}
