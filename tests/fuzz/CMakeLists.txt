# libFuzzer targets, on the same objects as the sanitized unit tests. `scripts/test fuzz` runs them.
# Tracing comparisons would be slow, and would make a run depend on addresses.
set(guidance -fsanitize=fuzzer-no-link -fno-sanitize-coverage=trace-cmp,stack-depth)
function(coshim_fuzzer name)
  cmake_parse_arguments(ARG "" "" "SOURCES;LIBRARIES" ${ARGN})
  add_executable(${name}_fuzzer ${name}.cpp ${ARG_SOURCES})
  target_compile_options(${name}_fuzzer PRIVATE ${guidance})
  target_link_libraries(${name}_fuzzer PRIVATE -fsanitize=fuzzer ${ARG_LIBRARIES})
endfunction()
foreach(library coshim_analysis coshim_code coshim_patch)
  target_compile_options(${library} PRIVATE ${guidance})
endforeach()

# Parsing the same headers again would be half of the build. Without <cstdio> first, clang 14 loses va_list.
target_precompile_headers(coshim_analysis PRIVATE <cstdio> <functional> <memory> <numeric>
  ${PROJECT_SOURCE_DIR}/shim/analysis/search/explorer.h)
target_precompile_headers(coshim_patch PRIVATE <cstdio> <algorithm> <optional> <span> <Zydis/Zydis.h>)
target_precompile_headers(coshim_core PRIVATE <cstdio> <algorithm> <atomic> <optional> <span> <string_view>)

add_custom_command(OUTPUT loops.c COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/loops.py loops.c
  DEPENDS loops.py ../analysis/fragments.py ../analysis/fragments.txt ../analysis/generate.py)
add_library(fuzzed_loops SHARED loops.c)
target_include_directories(fuzzed_loops PRIVATE ../servers/iterative)
target_compile_options(fuzzed_loops PRIVATE -w -O1 -fno-sanitize=all)

coshim_fuzzer(request SOURCES ${PROJECT_SOURCE_DIR}/shim/queue/common/request.cpp)
coshim_fuzzer(patch LIBRARIES coshim_patch)
coshim_fuzzer(analysis SOURCES ../analysis/probe_entry.S
  LIBRARIES coshim_analysis fuzzed_loops -Wl,--wrap=dlsym,--wrap=sigaction,--wrap=_ZN6coshim9MemoryMap4nextEv)

# A shared stack is copied whole, so the poison between its variables would be read, and left behind.
foreach(target coshim_core core_test)
  target_compile_options(${target} PRIVATE "SHELL:-mllvm -asan-stack=0")
endforeach()
