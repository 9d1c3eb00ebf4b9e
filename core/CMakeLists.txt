add_library(coshim_core STATIC
  channel.cpp clock.cpp context.cpp coroutine.cpp environment.cpp lock.cpp loop.cpp loop_polling.cpp
  memory.cpp message.cpp poller.cpp private_fd.cpp ranking.cpp stack.cpp stopwatch.cpp
  timer_heap.cpp timer_queue.cpp)
target_link_libraries(coshim_core PUBLIC coshim_asm PRIVATE coshim_guest)
