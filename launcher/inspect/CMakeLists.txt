find_package(nlohmann_json REQUIRED)
pkg_check_modules(LIBDW REQUIRED IMPORTED_TARGET libdw)
# Only the remote unwinder: libunwind.so itself would take over the launcher's exceptions.
find_library(REMOTE_UNWINDER unwind-generic REQUIRED)
pkg_check_modules(NCURSES REQUIRED IMPORTED_TARGET ncurses)

add_library(coshim_inspect STATIC
  commands.cpp core_file.cpp descriptors.cpp json.cpp judgement.cpp kernel_thread.cpp proc.cpp process.cpp
  prometheus.cpp queue.cpp rows.cpp runtime.cpp screen.cpp selection.cpp snapshots.cpp stacks.cpp stats.cpp
  symbols.cpp text.cpp top.cpp unwinder.cpp)
target_link_libraries(coshim_inspect
  PUBLIC fmt::fmt nlohmann_json::nlohmann_json
  PRIVATE PkgConfig::LIBDW PkgConfig::LIBELF PkgConfig::NCURSES ${REMOTE_UNWINDER})
target_compile_definitions(coshim_inspect PRIVATE COSHIM_VERSION="${PROJECT_VERSION}")
