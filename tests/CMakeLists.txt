if(CMAKE_CROSSCOMPILING)
  # Debian has GoogleTest built for the host alone, and ships its source for the rest.
  set(googletest /usr/src/googletest/googletest)
  add_library(gtest_main STATIC ${googletest}/src/gtest-all.cc ${googletest}/src/gtest_main.cc)
  target_include_directories(gtest_main SYSTEM PUBLIC ${googletest}/include PRIVATE ${googletest})
  target_compile_options(gtest_main PRIVATE -O0)
  add_library(GTest::gtest_main ALIAS gtest_main)
else()
  find_package(GTest REQUIRED)
endif()

# A GoogleTest program, built as tests/unit/NAME. scripts/test runs everything in that folder.
function(coshim_unit_test name)
  cmake_parse_arguments(ARG "" "" "SOURCES;LIBRARIES" ${ARGN})
  add_executable(${name} ${ARG_SOURCES})
  target_link_libraries(${name} PRIVATE GTest::gtest_main ${ARG_LIBRARIES})
  # Compiling these takes longer than running them.
  target_compile_options(${name} PRIVATE "$<$<CONFIG:RelWithDebInfo>:-O1;-g1>")
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/unit)
endfunction()
coshim_unit_test(core_test LIBRARIES coshim_core
  SOURCES unit/core_structures_test.cpp unit/core_running_test.cpp unit/core_loops_test.cpp
          ../shim/status/text_file.cpp ../shim/threads/futex/range_set.cpp)
add_subdirectory(library)
if(NOT COSHIM_HAS_PRELOAD)
  return()
endif()
coshim_unit_test(settings_test SOURCES unit/settings_test.cpp LIBRARIES coshim_settings)
coshim_unit_test(patch_test LIBRARIES coshim_patch
  SOURCES unit/patch_test.cpp unit/patch_generated_test.cpp unit/patch_entry.S)
execute_process(COMMAND ${CMAKE_C_COMPILER} -dM -E -include asm/unistd.h -x c /dev/null OUTPUT_VARIABLE macros)
string(REGEX MATCHALL "__NR_[a-z0-9_]+ [0-9]+" calls "${macros}")
list(TRANSFORM calls REPLACE "__NR_(.+) (.+)" "{\"\\1\", \\2},\n")
string(JOIN "" calls ${calls})
file(CONFIGURE OUTPUT installed_syscalls.inc CONTENT "${calls}")
coshim_unit_test(syscalls_test
  SOURCES unit/syscalls_test.cpp unit/thread_index_test.cpp unit/own_filter_test.cpp ../shim/hooks/own_filter.cpp)
target_include_directories(syscalls_test PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
find_package(fmt REQUIRED)
coshim_unit_test(advice_test LIBRARIES fmt::fmt
  SOURCES launcher/advice_test.cpp ../launcher/advice/comparison.cpp ../launcher/advice/forecast.cpp
          ../launcher/words.cpp)
add_subdirectory(behaviour)
add_subdirectory(soak)
add_subdirectory(analysis)
add_subdirectory(overlap)
add_subdirectory(inspect)
add_subdirectory(queue)
if(COSHIM_COVERAGE)
  add_subdirectory(coverage)
endif()
if(COSHIM_SANITIZE)
  add_subdirectory(fuzz)
endif()
