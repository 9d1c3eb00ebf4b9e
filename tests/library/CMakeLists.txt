coshim_unit_test(library_test SOURCES coroutines_test.cpp hooks_test.cpp libco_test.cpp LIBRARIES coshim::co)
# As Ubuntu builds programs, so that the hooks on the fortified calls are tested.
target_compile_options(library_test PRIVATE -O1 -U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2)

foreach(name echo_server million producer_consumer)
  add_executable(example_${name} ${PROJECT_SOURCE_DIR}/docs/examples/${name}.cpp)
  target_link_libraries(example_${name} PRIVATE coshim::co)
endforeach()
