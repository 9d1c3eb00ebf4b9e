# Each sub-folder that is a library of its own lists its sources itself.
add_subdirectory(io)
add_subdirectory(co)
if(NOT COSHIM_HAS_PRELOAD)
  return()
endif()
add_subdirectory(settings)
add_subdirectory(x86_64/code)
add_subdirectory(x86_64/patch)
add_subdirectory(analysis)
add_subdirectory(status)
add_subdirectory(inspect)

add_library(coshim_preload SHARED
  hooks/blocking.cpp hooks/clock.cpp hooks/load.cpp hooks/mutexes.cpp hooks/symbols.cpp hooks/no_exceptions.cpp hooks/own_filter.cpp hooks/starting.cpp
  overlap/acceptor.cpp overlap/calls.cpp overlap/descriptors.cpp overlap/exit.cpp overlap/scratch.cpp
  overlap/server.cpp overlap/signals.cpp overlap/shared_state.cpp overlap/start.cpp overlap/memory.cpp
  io/accept_timer.cpp io/pointers.cpp overlap/processes.cpp overlap/socket_waits.cpp
  hooks/notices.cpp ../asm/x86_64/accept.S ../asm/x86_64/notice.S
  queue/announcer.cpp queue/backlog.cpp queue/client.cpp queue/dry_run.cpp queue/intake.cpp queue/common/kernel.cpp queue/common/link.cpp
  queue/listener.cpp queue/queue.cpp queue/common/readiness.cpp queue/common/request.cpp queue/stop_signals.cpp queue/wait.cpp
  queue/helper/drain.cpp queue/helper/held_client.cpp queue/helper/job.cpp queue/helper/process.cpp
  queue/helper/session.cpp queue/helper/wakeup.cpp
  entry/gate.cpp entry/trap.cpp x86_64/machine.cpp x86_64/registers.cpp threads/dispatch.cpp
  threads/futex/buckets.cpp threads/futex/futex.cpp threads/futex/inheritance.cpp threads/futex/mappings.cpp
  threads/futex/range_set.cpp threads/futex/robust.cpp threads/futex/shared_mutex.cpp
  threads/identity/identity.cpp threads/identity/proc_files.cpp threads/kernel_state/credentials.cpp
  threads/kernel_state/dedication.cpp threads/kernel_state/seccomp.cpp threads/kernel_state/tracing.cpp
  threads/process/clone.cpp threads/process/exec.cpp threads/process/lifetime.cpp
  threads/scheduler/call_history.cpp threads/scheduler/capacity.cpp threads/scheduler/cpus.cpp
  threads/scheduler/fairness.cpp threads/scheduler/monitor.cpp threads/scheduler/placement.cpp
  threads/scheduler/pool.cpp threads/scheduler/stacks.cpp
  threads/scheduler/table.cpp threads/scheduler/worker.cpp threads/signals/actions.cpp threads/signals/calls.cpp
  threads/signals/cancellation.cpp threads/signals/delivery.cpp threads/signals/ordering.cpp
  threads/signals/pending.cpp threads/signals/resume.cpp threads/signals/routing.cpp
  threads/signals/signalfd.cpp threads/signals/terminal.cpp threads/signals/timers.cpp threads/futex/rings.cpp
  threads/identity/proc_paths.cpp
  threads/identity/proc_text.cpp threads/identity/task_list.cpp threads/kernel_state/earlier_state.cpp
  threads/kernel_state/thread_ids.cpp threads/process/stop.cpp threads/signals/owners.cpp
  threads/scheduler/recall.cpp threads/start.cpp threads/thread.cpp)
set_target_properties(coshim_preload PROPERTIES OUTPUT_NAME coshim
  LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/hooks/exports.map)
target_compile_definitions(coshim_preload PRIVATE COSHIM_PRELOAD)
target_link_libraries(coshim_preload PRIVATE coshim_guest coshim_io coshim_status coshim_patch)
target_link_libraries(coshim_preload PRIVATE coshim_analysis coshim_description)
# Bound at load, since the loader's lazy binding needs a thread pointer and a large stack.
target_link_options(coshim_preload PRIVATE -static-libstdc++ -static-libgcc
  LINKER:--as-needed,--gc-sections,--exclude-libs=ALL,-z,now,-z,defs,-z,nodelete,-Bsymbolic
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/hooks/exports.map)
