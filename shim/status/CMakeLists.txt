add_library(coshim_status STATIC host.cpp status.cpp text_file.cpp)
target_link_libraries(coshim_status PUBLIC coshim_core coshim_settings PRIVATE coshim_guest)
