add_library(coshim_patch STATIC patch.cpp plan.cpp step.cpp stubs.cpp survey.cpp)
target_link_libraries(coshim_patch PUBLIC coshim_code PRIVATE coshim_guest)
