add_library(coshim_asm STATIC ${CMAKE_SYSTEM_PROCESSOR}/context.S ${CMAKE_SYSTEM_PROCESSOR}/syscall.S)
