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
