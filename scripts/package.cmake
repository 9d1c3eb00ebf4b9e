# What "cmake --install" installs, and the .deb that "cpack" makes of it.
install(TARGETS coshim coshim_preload)
install(FILES docs/coshim.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(DIRECTORY docs/ TYPE DOC FILES_MATCHING PATTERN *.md PATTERN *.svg)
install(FILES launcher/completion/coshim.bash RENAME coshim
  DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)

# Debian's zsh looks in a different folder under /usr than under other prefixes, which only the
# install step knows.
install(CODE "
  set(zsh_folder site-functions)
  if(CMAKE_INSTALL_PREFIX MATCHES \"/usr/?$\")
    set(zsh_folder vendor-completions)
  endif()")
install(FILES launcher/completion/_coshim DESTINATION ${CMAKE_INSTALL_DATADIR}/zsh/\${zsh_folder})

# gdb loads a library's script by itself, but only from under /usr.
install(FILES launcher/inspect/coshim-gdb.py DESTINATION ${CMAKE_INSTALL_DATADIR}/coshim)
install(CODE "
  if(CMAKE_INSTALL_PREFIX MATCHES \"/usr/?$\")
    file(INSTALL \"${PROJECT_SOURCE_DIR}/launcher/inspect/coshim-gdb.py\" RENAME libcoshim.so-gdb.py
      DESTINATION \"\${CMAKE_INSTALL_PREFIX}/${CMAKE_INSTALL_DATADIR}/gdb/auto-load/usr/${CMAKE_INSTALL_LIBDIR}\")
  endif()")

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The coshim project")
set(CPACK_PACKAGE_DESCRIPTION "coshim runs the threads or connections of a dynamically linked server as
coroutines on a few epoll loops, without any change to its binary.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION admin)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)

# dpkg-shlibdeps cannot see Zydis, which the library opens at run time. Debian names it after its soname.
find_package(zydis 4 REQUIRED)
set(CPACK_DEBIAN_PACKAGE_DEPENDS libzydis${zydis_VERSION_MAJOR}.${zydis_VERSION_MINOR})
include(CPack)
