# Every AREA/NAME.c or .cpp is one program, built as tests/behaviour/AREA/NAME.
add_custom_target(behaviour_programs)

function(behaviour_program area name source)
  set(target behaviour_${area}_${name})
  add_executable(${target} ${source})
  target_compile_definitions(${target} PRIVATE _GNU_SOURCE)
  target_compile_options(${target} PRIVATE -O1 -g1)
  set_target_properties(${target} PROPERTIES
    OUTPUT_NAME ${name} RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/${area})
  add_dependencies(behaviour_programs ${target})
endfunction()

file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */*.c */*.cpp)
list(FILTER sources EXCLUDE REGEX "^support/")
foreach(source IN LISTS sources)
  get_filename_component(area ${source} DIRECTORY)
  get_filename_component(name ${source} NAME_WE)
  behaviour_program(${area} ${name} ${source})
endforeach()

target_compile_options(behaviour_descriptors_fortified_calls PRIVATE -U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2)
target_link_libraries(behaviour_threads_floating_point_control PRIVATE m)
target_link_libraries(behaviour_threads_x87_flags PRIVATE m)
target_link_libraries(behaviour_scheduling_preemption_keeps_registers PRIVATE m)
target_compile_options(behaviour_threads_openmp PRIVATE -fopenmp)
target_link_options(behaviour_threads_openmp PRIVATE -fopenmp)
# Lazy binding saves every vector register on the stack, which is not what this program measures.
target_link_options(behaviour_threads_small_stack PRIVATE LINKER:-z,now)

add_library(behaviour_plugin MODULE support/plugin.c)
set_target_properties(behaviour_plugin PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
target_compile_definitions(behaviour_threads_dlopen_while_running PRIVATE PLUGIN="$<TARGET_FILE:behaviour_plugin>")
add_dependencies(behaviour_threads_dlopen_while_running behaviour_plugin)

add_library(behaviour_threaded_plugin MODULE support/threaded_plugin.c)
target_compile_definitions(behaviour_threaded_plugin PRIVATE _GNU_SOURCE)
set_target_properties(behaviour_threaded_plugin PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
target_compile_definitions(behaviour_threads_started_by_constructor
  PRIVATE PLUGIN="$<TARGET_FILE:behaviour_threaded_plugin>")
add_dependencies(behaviour_threads_started_by_constructor behaviour_threaded_plugin)

target_compile_options(behaviour_fallback_address_sanitizer PRIVATE -fsanitize=address)
target_link_options(behaviour_fallback_address_sanitizer PRIVATE -fsanitize=address)
