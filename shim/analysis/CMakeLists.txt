add_library(coshim_analysis STATIC
  image/image.cpp image/report.cpp
  values/arithmetic.cpp values/facts.cpp values/intervals.cpp values/value.cpp values/value_joiner.cpp
  memory/memory.cpp memory/reads.cpp memory/state.cpp memory/strings.cpp memory/writes.cpp
  x86_64/calls.cpp x86_64/machine.cpp x86_64/operation.cpp x86_64/vectors.cpp
  libc/descriptors.cpp libc/effects.cpp libc/formats.cpp libc/library.cpp libc/process.cpp libc/streams.cpp
  libc/strings.cpp
  search/calls.cpp search/explorer.cpp search/loop.cpp analysis.cpp)
target_link_libraries(coshim_analysis PUBLIC coshim_code PRIVATE coshim_guest coshim_status ${CMAKE_DL_LIBS})
