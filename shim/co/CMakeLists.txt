add_library(coshim_co SHARED
  conditions.cpp coroutines.cpp home.cpp hooking.cpp inner.cpp records.cpp resolver.cpp routine.cpp
  scheduling.cpp serving.cpp stacks.cpp variables.cpp ../hooks/blocking.cpp)
add_library(coshim::co ALIAS coshim_co)
set_target_properties(coshim_co PROPERTIES OUTPUT_NAME coshim-co EXPORT_NAME co
  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
# libc declares that the name in setenv is not null, and yet answers a null one with EINVAL.
set_source_files_properties(variables.cpp PROPERTIES COMPILE_OPTIONS -fno-delete-null-pointer-checks)
target_include_directories(coshim_co PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
target_link_libraries(coshim_co PRIVATE coshim_guest coshim_io)
# Bound at load, since lazy binding needs more stack than the smallest coroutine has. It uses the
# program's own libstdc++, whose exception state it swaps.
target_link_options(coshim_co PRIVATE LINKER:--gc-sections,--exclude-libs=ALL,-z,now,-z,defs,-z,nodelete)
