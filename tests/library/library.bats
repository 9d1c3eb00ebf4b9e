#!/usr/bin/env bats
load ../helpers

EXAMPLES=$BUILD/tests/library
CONSUMED=$(printf 'consumed %s\n' 1 2 3 4 5)

setup() { cd "$BATS_TEST_TMPDIR" || return; }

teardown() { [[ -z ${server-} ]] || kill "$server"; }

install_and_move() {
  timeout 60 cmake --install "$BUILD" --prefix "$PWD/first"
  mv first prefix
  cp "$ROOT/docs/examples/producer_consumer.cpp" main.cpp
}

# serves_two_at_once COMMAND...
serves_two_at_once() {
  timeout 30 "$@" >port 3>&- &
  server=$!
  retry test -s port
  exec 7<>"/dev/tcp/127.0.0.1/$(<port)" 8<>"/dev/tcp/127.0.0.1/$(<port)"
  local fd reply
  for fd in 8 7 8; do
    echo "through $fd" >&"$fd"
    read -rt 10 -u "$fd" reply
    [[ $reply == "through $fd" ]]
  done
}

@test "the echo server answers one client while another is silent" {
  serves_two_at_once "$EXAMPLES/example_echo_server"
}

@test "the echo server does the same under the preload" {
  serves_two_at_once env LD_PRELOAD="$SHIM" "$EXAMPLES/example_echo_server"
}

@test "a million coroutines take under 400 bytes each beyond their live stack" {
  run -0 timeout 60 "$EXAMPLES/example_million"
  # The switch's own frame is the least that a live stack can hold.
  ((${lines[0]%% *} < 400 + 64))
  [[ ${lines[1]} == "1000000 finished" ]]
}

@test "the library's tests pass while the preload runs its threads as coroutines" {
  run -0 timeout 100 env LD_PRELOAD="$SHIM" COSHIM_STATS="$PWD/stats.%p" "$BUILD/tests/unit/library_test"
  (($(largest_stat coroutines_started stats.*) > 1))
}

@test "the library exports its calls and hooks alone, and the preload none of its calls" {
  local library=$BUILD/libcoshim-co.so name
  exports() { nm -DC --defined-only --format=just-symbols --without-symbol-versions "$1" | sed 's/(.*//' | sort -u; }
  run -0 comm -23 <(exports "$library") <(exports "$(c++ -print-file-name=libc.so.6)")
  for name in "${lines[@]}"; do
    [[ $name == co_* || $name == GetCurrThreadCo ]] || fail "exported: $name"
    grep -q "\b$name\b" "$ROOT/docs/library.md" || fail "not documented: $name"
  done
  run -1 grep ^co_ <(exports "$SHIM")
}

@test "an installed library builds programs in C++98, C++20 and C with pkg-config" {
  install_and_move
  local flags libraries=(prefix/lib*/ prefix/lib/*/) standard
  LD_LIBRARY_PATH=$(IFS=: && echo "${libraries[*]}")
  export LD_LIBRARY_PATH
  read -ra flags < <(pkg-config --cflags --libs "$(find "$PWD/prefix" -name coshim-co.pc)")
  for standard in 98 20; do
    c++ -std=c++$standard -Wall -Wextra -Werror main.cpp "${flags[@]}"
    run -0 timeout 10 ./a.out
    [[ $output == "$CONSUMED" ]]
  done

  # libco's programs include its private headers, call co_yield, and declare co_accept themselves.
  cat >old.c <<'END'
#include "coctx.h"
#include "co_routine.h"
#include "co_routine_inner.h"
int co_accept(int fd, struct sockaddr* addr, socklen_t* len);
static void* count(void* turns) {
  for (;; co_yield(co_self())) ++*(int*)turns;
  return 0;
}
int main(void) {
  struct stCoRoutine_t* co;
  int turns = 0;
  co_create(&co, 0, count, &turns);
  co_resume(co);
  co_resume(co);
  return turns + 10 * -co_accept(-1, 0, 0);
}
END
  cc -Wall -Werror old.c "${flags[@]}"
  run -12 timeout 10 ./a.out
  c++ -std=c++17 -Wall -Werror -x c++ old.c "${flags[@]}"
  run -12 timeout 10 ./a.out
}

@test "libco's private calls link from C and C++, whoever declares them" {
  local flags=(-Wall -Wextra -Werror "-I$ROOT/shim/co/include" "-L$BUILD" "-Wl,-rpath,$BUILD" -lcoshim-co) way
  cat >main.c <<'END'
#include "co_epoll.h"
#include "co_routine.h"
#ifdef DECLARE
void co_init_curr_thread_env(void);
void co_free(stCoRoutine_t*);
stCoRoutine_t* GetCurrThreadCo(void);
#endif
#ifdef INCLUDE
#include "co_routine_inner.h"
#endif
#ifdef __cplusplus
#include "co_closure.h"
#endif
int main(void) {
  int status = 0;
  co_init_curr_thread_env();
  co_free(NULL);
  co_epoll_res_free(co_epoll_res_alloc(1));
#ifdef __cplusplus
  status = 1;
  co_ref(shared, status);
  co_func(Clear, shared) { shared.status = 0; }
  co_func_end;
  Clear(shared, 0).exec();
#endif
  return status + (GetCurrThreadCo() != co_self());
}
END
  for way in 'cc -DINCLUDE' 'c++ -DDECLARE' 'c++ -std=c++98 -DDECLARE -DINCLUDE'; do
    $way main.c "${flags[@]}"
    timeout 10 ./a.out
  done
}

@test "an installed library builds a program with find_package" {
  install_and_move
  cat >CMakeLists.txt <<'END'
cmake_minimum_required(VERSION 3.22)
project(outside CXX)
find_package(coshim 0.1 REQUIRED)
add_executable(outside main.cpp)
target_link_libraries(outside PRIVATE coshim::co)
END
  timeout 60 cmake -S . -B out -DCMAKE_PREFIX_PATH="$PWD/prefix"
  timeout 60 cmake --build out
  run -0 timeout 10 out/outside
  [[ $output == "$CONSUMED" ]]
}
