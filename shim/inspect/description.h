// Where the runtime keeps what an inspector wants, for the launcher and the gdb script to read from
// outside the process. The library holds one constant Description, to which asm/note.S points.
#pragma once

#include <array>
#include <cstdint>

namespace coshim::inspect {

// Raise it when an entry changes its meaning. A change to the lists below shows in Description::entries.
inline constexpr uint32_t kFormat = 3;

inline constexpr char kNoteName[] = "coshim";
inline constexpr char kHelperName[] = "coshim-queue";

#define COSHIM_ADDRESSES(X) X(status) X(table) X(connections) X(jobs) X(stubs)

// Each group lies in one kind of object, which its first word names. A job is a coroutine of the queue's
// helper, `whole` is the offset to the object that contains a task, and table slots are the table's entries.
// clang-format off
#define COSHIM_FIELDS(X)                                                                                   \
  X(status_mode) X(status_reason) X(status_counters) X(status_last_loop) X(status_helpers)                 \
  X(loop_before) X(loop_counts) X(loop_turn_began) X(worker_kernel_id) X(worker_cpu_charged)               \
  X(table_slots) X(table_used) X(table_process_id) X(table_base_id)                                        \
  X(task_wake) X(task_on_cpu) X(task_wait_reason) X(task_wait_object) X(task_last_ran) X(task_loop)        \
  X(task_deadline) X(task_deadline_is_real_time)                                                           \
  X(task_stack_pointer) X(task_shared_stack) X(task_saved_frames) X(task_context)                          \
  X(shared_top) X(shared_occupant)                                                                         \
  X(thread_whole) X(thread_id) X(thread_name) X(thread_id_word) X(thread_in_runtime)                       \
  X(thread_gate) X(thread_trap) X(thread_cpu_time) X(thread_own_worker) X(thread_dedicated_for)            \
  X(connections_first) X(connection_whole) X(connection_next) X(connection_id) X(connection_client)        \
  X(connection_descriptors) X(descriptor_next) X(descriptor_fd)                                            \
  X(job_whole) X(job_next) X(job_id) X(job_state) X(job_fd) X(job_bytes) X(job_since) X(job_limit)         \
  X(trap_context) X(stubs_begin) X(stubs_end) X(stubs_points)
// clang-format on

union Address {
  const void* pointer;  // as the library writes it
  uintptr_t value;      // as others read it
};

struct Field {
  uint32_t offset;
  uint32_t size;
};

// Saved registers.
struct FrameLayout {
  uint16_t size;                      // how far above it the stack pointer was, unless that is saved
  std::array<uint16_t, 17> saved_at;  // by DWARF's register numbers; 0 for one that is not saved
};

struct StubLayout {
  uint16_t jump;          // the opcode, before a 32-bit distance
  uint16_t red_zone;      // how far the stack pointer is lowered after StubPoint::resume...
  uint16_t branch_bytes;  // ...until this many bytes before StubPoint::moved
};

struct Description {
  // These two stay where they are in every format.
  uint32_t format;
  char release[28];

  // Lists of names, each followed by a space.
  char entries[1536];       // the addresses and fields below
  char modes[48];           // by the value of status_mode
  char wait_reasons[112];   // by the value of task_wait_reason
  char counters[672];       // the 64-bit numbers in status_counters
  char loop_counters[128];  // and in loop_counts

  FrameLayout context, gate, trap;  // at task_stack_pointer, thread_gate and trap_context
  StubLayout stub;

#define COSHIM_ADDRESS(name) Address name;
#define COSHIM_FIELD(name) Field name;
  COSHIM_ADDRESSES(COSHIM_ADDRESS)
  COSHIM_FIELDS(COSHIM_FIELD)
#undef COSHIM_ADDRESS
#undef COSHIM_FIELD
};

#define COSHIM_WORD(name) #name " "
#define COSHIM_ENTRIES COSHIM_ADDRESSES(COSHIM_WORD) COSHIM_FIELDS(COSHIM_WORD)

// One instruction of libc's, and its copy. These lie from stubs_points up to stubs_begin, in order.
struct StubPoint {
  uintptr_t original;
  uintptr_t moved;
  uintptr_t resume;
};

}  // namespace coshim::inspect
