cmake_minimum_required(VERSION 3.22)
project(coshim VERSION 0.2.0 DESCRIPTION "Virtual threads for unmodified Linux programs" LANGUAGES C CXX ASM)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "Build type" FORCE)
endif()
option(COSHIM_TESTS "Build the tests, which need GoogleTest" OFF)
option(COSHIM_BENCHMARKS "Build all that scripts/bench runs, which needs Go and Google Benchmark" OFF)
option(COSHIM_SANITIZE "Build the tests with sanitizers, and the fuzzers, which need clang" OFF)
option(COSHIM_COVERAGE "Build the tests so that they record which code runs" OFF)
option(COSHIM_WERROR "Treat warnings as errors" ${COSHIM_TESTS})

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
include(GNUInstallDirs)
include_directories(${PROJECT_SOURCE_DIR})
add_compile_options(-Wall -Wextra $<$<BOOL:${COSHIM_WERROR}>:-Werror>)
if(COSHIM_SANITIZE)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all -D_GLIBCXX_ASSERTIONS)
  add_link_options(-fsanitize=address,undefined)
endif()

string(REGEX REPLACE "^i[3-6]86$" i386 COSHIM_ARCHITECTURE ${CMAKE_SYSTEM_PROCESSOR})
if(NOT COSHIM_ARCHITECTURE MATCHES "^(x86_64|i386|aarch64)$")
  message(FATAL_ERROR "coshim runs on x86-64, i386 and AArch64, and this is ${CMAKE_SYSTEM_PROCESSOR}")
endif()
string(COMPARE EQUAL ${COSHIM_ARCHITECTURE} x86_64 COSHIM_HAS_PRELOAD)
if(NOT COSHIM_HAS_PRELOAD)
  message(NOTICE "On ${COSHIM_ARCHITECTURE} only the library, libcoshim-co.so, is built. "
    "The preload, libcoshim.so, and the coshim command need x86-64 and are left out.")
endif()

# For all code that runs inside other people's processes. The stack protector reads the thread
# pointer, and a shadow stack cannot follow a context switch.
add_library(coshim_guest INTERFACE)
target_compile_options(coshim_guest INTERFACE
  -fvisibility=hidden -fno-stack-protector -U_FORTIFY_SOURCE -ffunction-sections -fdata-sections
  -ftls-model=initial-exec
  "$<$<COMPILE_LANGUAGE:CXX>:-fvisibility-inlines-hidden;-fno-exceptions;-fno-rtti;-fno-threadsafe-statics>")
if(CMAKE_SYSTEM_PROCESSOR MATCHES "86")
  target_compile_options(coshim_guest INTERFACE -fcf-protection=none)
endif()

add_subdirectory(asm)
add_subdirectory(core)
add_subdirectory(shim)
include(scripts/package_library.cmake)
if(COSHIM_HAS_PRELOAD)
  add_subdirectory(launcher)
  add_subdirectory(scripts/benchmarks EXCLUDE_FROM_ALL)
  include(scripts/package.cmake)
endif()
if(COSHIM_TESTS)
  add_subdirectory(tests)
endif()
