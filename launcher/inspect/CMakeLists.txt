find_package(nlohmann_json REQUIRED)
pkg_check_modules(LIBDW REQUIRED IMPORTED_TARGET libdw)
# Only the remote unwinder: libunwind.so itself would take over the launcher's exceptions.
find_library(REMOTE_UNWINDER unwind-generic REQUIRED)

add_library(coshim_inspect STATIC
  commands.cpp descriptors.cpp json.cpp kernel_thread.cpp process.cpp queue.cpp rows.cpp runtime.cpp
  snapshots.cpp stacks.cpp symbols.cpp text.cpp unwinder.cpp)
target_link_libraries(coshim_inspect PRIVATE
  fmt::fmt nlohmann_json::nlohmann_json PkgConfig::LIBDW ${REMOTE_UNWINDER})
target_compile_definitions(coshim_inspect PRIVATE COSHIM_VERSION="${PROJECT_VERSION}")
