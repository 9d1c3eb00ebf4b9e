add_library(coshim_io STATIC
  bulk.cpp catch_up.cpp combining.cpp connection.cpp descriptor.cpp dispatch.cpp interests.cpp lifecycle.cpp operation.cpp
  polling.cpp read_ahead.cpp readiness.cpp sleep.cpp transfer.cpp write_buffer.cpp)
target_link_libraries(coshim_io PUBLIC coshim_core PRIVATE coshim_guest)
