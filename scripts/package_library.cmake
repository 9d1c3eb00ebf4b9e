# What "cmake --install" installs of the library. Its headers have a folder of their own, so that libco's
# can be installed too.
include(CMakePackageConfigHelpers)
set(include_folder ${CMAKE_INSTALL_INCLUDEDIR}/coshim)
set(cmake_folder ${CMAKE_INSTALL_LIBDIR}/cmake/coshim)

install(TARGETS coshim_co EXPORT coshim INCLUDES DESTINATION ${include_folder})
install(DIRECTORY shim/co/include/ DESTINATION ${include_folder})
install(EXPORT coshim NAMESPACE coshim:: FILE coshimConfig.cmake DESTINATION ${cmake_folder})
write_basic_package_version_file(coshimConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/coshimConfigVersion.cmake DESTINATION ${cmake_folder})

# Paths are relative to the file, so an installed tree can move.
file(RELATIVE_PATH headers_from_pc ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR}/coshim)
configure_file(shim/co/coshim-co.pc.in coshim-co.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/coshim-co.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
install(DIRECTORY docs/examples TYPE DOC)
