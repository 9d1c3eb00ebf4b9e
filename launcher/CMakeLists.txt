find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(LIBELF REQUIRED IMPORTED_TARGET libelf)

add_subdirectory(inspect)
add_subdirectory(advice)

add_executable(coshim
  elf_file.cpp
  failure.cpp
  main/main.cpp
  preload.cpp
  privilege.cpp
  run.cpp
  target.cpp
  words.cpp)
target_link_libraries(coshim PRIVATE coshim_advice coshim_inspect coshim_settings CLI11::CLI11 fmt::fmt PkgConfig::LIBELF)
set_target_properties(coshim PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

file(RELATIVE_PATH libdir_from_bindir ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
target_compile_definitions(coshim PRIVATE
  COSHIM_VERSION="${PROJECT_VERSION}" COSHIM_LIBDIR_FROM_BINDIR="${libdir_from_bindir}")
