add_executable(inspect_threaded threaded.c)
target_compile_definitions(inspect_threaded PRIVATE _GNU_SOURCE)
# Every function that the tests look for keeps its frame.
target_compile_options(inspect_threaded PRIVATE -g -O2 -fno-optimize-sibling-calls)
set_target_properties(inspect_threaded PROPERTIES OUTPUT_NAME threaded)
