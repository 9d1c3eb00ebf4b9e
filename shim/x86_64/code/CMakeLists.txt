# Zydis is opened at run time, so only its headers and its soname are needed here.
find_package(zydis 4 REQUIRED)

add_library(coshim_code STATIC decoder.cpp ../../code/module.cpp)
get_target_property(zydis_includes Zydis::Zydis INTERFACE_INCLUDE_DIRECTORIES)
target_include_directories(coshim_code SYSTEM PUBLIC ${zydis_includes})
target_compile_definitions(coshim_code PRIVATE
  COSHIM_ZYDIS_SONAME="$<TARGET_SONAME_FILE_NAME:Zydis::Zydis>")
target_link_libraries(coshim_code PRIVATE coshim_guest ${CMAKE_DL_LIBS})
