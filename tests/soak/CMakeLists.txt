add_executable(soak main.c scenarios.c server.c)
target_compile_definitions(soak PRIVATE _GNU_SOURCE)
