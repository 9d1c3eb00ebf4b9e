add_library(coshim_settings STATIC printable.cpp settings.cpp stats_path.cpp)
target_link_libraries(coshim_settings PRIVATE coshim_guest)
