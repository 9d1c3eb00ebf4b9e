add_library(coshim_description OBJECT description.cpp ${PROJECT_SOURCE_DIR}/asm/note.S)
target_link_libraries(coshim_description PRIVATE coshim_guest coshim_code)
target_compile_definitions(coshim_description PRIVATE COSHIM_VERSION="${PROJECT_VERSION}")
target_compile_options(coshim_description PRIVATE
  "$<$<COMPILE_LANGUAGE:CXX>:-fno-access-control;-Wno-invalid-offsetof>")
