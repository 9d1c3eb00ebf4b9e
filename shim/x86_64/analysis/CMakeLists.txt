add_library(coshim_analysis STATIC
  analysis.cpp arena.cpp arithmetic.cpp back_edge.cpp buffers.cpp carried.cpp conditions.cpp descriptors.cpp
  effect_table.cpp effects.cpp error_numbers.cpp explorer.cpp findings.cpp image.cpp jumps.cpp library.cpp
  library_cpp.cpp library_files.cpp library_formats.cpp library_process.cpp loads.cpp machine.cpp
  memory.cpp operation.cpp other_entries.cpp partings.cpp spawning.cpp state.cpp stores.cpp
  value.cpp vectors.cpp)
target_link_libraries(coshim_analysis PUBLIC coshim_code PRIVATE coshim_guest coshim_settings ${CMAKE_DL_LIBS})
