add_library(analysis_probe MODULE probe.cpp probe_entry.S)
target_link_libraries(analysis_probe PRIVATE coshim_analysis)
target_link_options(analysis_probe PRIVATE -static-libstdc++ -static-libgcc -Wl,--exclude-libs,ALL)
set_target_properties(analysis_probe PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

coshim_unit_test(analysis_test SOURCES values_test.cpp LIBRARIES coshim_analysis)
