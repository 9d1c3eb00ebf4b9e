add_library(coshim_asm STATIC ${CMAKE_SYSTEM_PROCESSOR}/context.S ${CMAKE_SYSTEM_PROCESSOR}/syscall.S
  ${CMAKE_SYSTEM_PROCESSOR}/user_copy.S)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  target_sources(coshim_asm PRIVATE x86_64/gate.S x86_64/kernel_thread.S)
endif()
