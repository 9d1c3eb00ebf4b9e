add_executable(queue_server server.c)
target_compile_definitions(queue_server PRIVATE _GNU_SOURCE)
set_target_properties(queue_server PROPERTIES OUTPUT_NAME server)

coshim_unit_test(request_test SOURCES request_test.cpp ${PROJECT_SOURCE_DIR}/shim/queue/common/request.cpp)
