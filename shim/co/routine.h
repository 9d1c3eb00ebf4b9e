// One of the library's coroutines.
//
//   kSuspended -> kRunning     by co_resume
//   kWaiting   -> kRunning     by the loop, or early by co_resume
//   kRunning   -> kSuspended   by co_yield_ct;  -> kWaiting when it parks;  -> kFinished when it returns
#pragma once

#include <cstdint>

#include "core/stack.h"
#include "shim/co/include/co_routine.h"
#include "shim/hooks/blocking.h"
#include "shim/io/task.h"

namespace coshim::co {

enum class State : uint8_t {
  kSuspended,  // or not yet started
  kRunning,    // or it has resumed one that is
  kWaiting,    // parked, or in the ready queue
  kFinished,
  kOrphaned,  // its thread has ended, and only the handle is left
};

// The Itanium C++ ABI's __cxa_eh_globals (section 2.2.2).
struct Exceptions {
  void* caught = nullptr;
  unsigned uncaught = 0;
};

uint64_t signal_mask();

// As co_owning_key_create, with a destructor in place of free.
int create_owning_key(pthread_key_t* key, void (*destructor)(void*));

// Sets errno and returns -1.
int fail(int error);
// The same for a mistake of the program's, which also gets a line.
[[gnu::cold]] int refuse(int error, const char* call, const char* why);

}  // namespace coshim::co

// The Timer is its place in the ranking of the ready queue.
struct stCoRoutine_t final : coshim::Task, coshim::Timer {
  using Task::Task;

  long serve(const coshim::Call& request) override;
  long kernel_call(const coshim::Call& request, coshim::Blocks blocks) override;
  bool is_signalled(coshim::WaitReason reason) override;
  bool can_block_alone() const override { return false; }
  bool wants_restart() const override { return is_restarting; }

  bool waits_on_descriptors() const { return state == coshim::co::State::kWaiting && call; }
  // Sets the first frame up. False when memory has run out.
  bool rewind();
  void free_specifics();
  void update_hooks() { coshim::hooked_task = has_hooks && function ? this : nullptr; }

  // These go around everything that may park. `begin` returns 0 or -errno, and `end` follows either way.
  long begin_waiting();
  void end_waiting();

  coshim::co::State state = coshim::co::State::kSuspended;
  bool has_hooks = false;
  bool is_on_loop = false;         // the loop resumed it, and so will again if it gives way
  bool is_in_library = false;      // between begin_waiting and end_waiting
  bool was_resumed_early = false;  // resumed in the middle of a wait
  bool is_abandoned = false;       // runs once more, only to leave the library's frames
  bool is_restarting = false;      // its call begins again, after a fork or to be abandoned
  bool is_detached = false;
  bool is_on_shared_stack = false;
  uint8_t sweeps_seen = 0;  // since its call began
  uint16_t specific_count = 0;
  int error_number = 0;
  coshim::co::Exceptions exceptions;
  union {
    const coshim::Call* call = nullptr;  // one on descriptors that is in hand; it lies on this stack
    void* result;                        // once it has finished
  };
  coshim::Link<stCoRoutine_t> caller_link;
  coshim::Link<stCoRoutine_t> member_link;

  pfn_co_routine_t function = nullptr;  // null for the thread's main coroutine
  void* argument = nullptr;
  stCoRoutine_t* joiner = nullptr;
  void** specifics = nullptr;
  union {
    coshim::Stack stack{};
    struct {
      stShareStack_t* set;
      coshim::SharedStack* stack;
    } shared;
  };
};

namespace coshim::co {

using Routine = stCoRoutine_t;
static_assert(sizeof(Routine) <= 384, "a coroutine may cost 400 bytes beyond its live stack");

}  // namespace coshim::co
