function(inspected_program name source)
  add_executable(inspect_${name} ${source})
  target_compile_definitions(inspect_${name} PRIVATE _GNU_SOURCE)
  # Every function that the tests look for keeps its frame.
  target_compile_options(inspect_${name} PRIVATE -g -fno-optimize-sibling-calls ${ARGN})
  set_target_properties(inspect_${name} PROPERTIES OUTPUT_NAME ${name})
endfunction()

inspected_program(threaded threaded.c -O2)
inspected_program(iterative iterative.c -O2)
inspected_program(iterative_with_frame_pointers iterative.c -O0)
inspected_program(iterative_pausing iterative.c -O0 -DMAY_PAUSE)
