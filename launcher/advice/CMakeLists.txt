add_library(coshim_advice STATIC
  census.cpp check_process.cpp check_program.cpp children.cpp compare.cpp comparison.cpp ending.cpp
  findings.cpp forecast.cpp json.cpp libraries.cpp round.cpp watch.cpp work.cpp)
target_link_libraries(coshim_advice PRIVATE coshim_inspect)
