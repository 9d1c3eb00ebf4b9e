add_library(coshim_status STATIC cgroup.cpp filter.cpp host.cpp log.cpp memory_map.cpp status.cpp text_file.cpp)
target_link_libraries(coshim_status PUBLIC coshim_core coshim_settings PRIVATE coshim_guest)
