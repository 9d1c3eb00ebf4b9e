# The programs behind scripts/demo and scripts/bench. They are optimised whatever the build type.
add_compile_options(-O2)
add_custom_target(bench_programs)

function(coshim_bench_program name)
  add_executable(${name} ${ARGN})
  add_dependencies(bench_programs ${name})
endfunction()

find_package(OpenSSL REQUIRED)
find_package(Threads REQUIRED)
link_libraries(Threads::Threads)

coshim_bench_program(load load.cpp client.cpp)
target_link_libraries(load PRIVATE OpenSSL::SSL)
coshim_bench_program(load_serial load_serial.c)
coshim_bench_program(count_iterative count_iterative.c)
coshim_bench_program(workloads workloads.c)
coshim_bench_program(latencies latencies.c)
foreach(shape epoll iterative library pipeline threads)
  coshim_bench_program(echo_${shape} echo_${shape}.c)
endforeach()
target_link_libraries(echo_library PRIVATE coshim::co)
foreach(shape epoll threads)
  coshim_bench_program(echo_${shape}_64k echo_${shape}.c)
  target_compile_definitions(echo_${shape}_64k PRIVATE BUFFER_BYTES=65536)
endforeach()

if(COSHIM_BENCHMARKS OR COSHIM_TESTS)
  find_package(benchmark REQUIRED)
  find_package(Boost REQUIRED CONFIG COMPONENTS context)
  coshim_bench_program(bench_switch switch.cpp)
  target_link_libraries(bench_switch PRIVATE benchmark::benchmark Boost::context coshim_core coshim::co)
endif()

if(COSHIM_BENCHMARKS)
  find_program(GO go REQUIRED)
  add_custom_command(OUTPUT echo_go DEPENDS echo.go VERBATIM
    COMMAND ${CMAKE_COMMAND} -E env CGO_ENABLED=0 GOCACHE=${CMAKE_CURRENT_BINARY_DIR}/go-cache
            ${GO} build -o echo_go ${CMAKE_CURRENT_SOURCE_DIR}/echo.go)
  add_custom_target(bench_go DEPENDS echo_go)
  add_dependencies(bench_programs bench_go)
endif()
