// Where the library's coroutines get their stacks.
#pragma once

#include <atomic>
#include <cstddef>

#include "core/context.h"
#include "core/lock.h"
#include "core/memory.h"
#include "core/stack.h"

// One thread at a time may have coroutines on it.
struct stShareStack_t {
  struct Slot {
    ~Slot() { memory.unmap(); }

    coshim::Stack memory;
    coshim::SharedStack* stack = nullptr;
  };

  explicit stShareStack_t(size_t count) : slots(count), count(count) {}
  ~stShareStack_t();

  // Null if another thread has coroutines here.
  coshim::SharedStack* take(const void* thread);
  void give_back() { --users; }

  coshim::Array<Slot> slots;
  size_t count;
  size_t next = 0;
  coshim::Lock lock;
  const void* owner = nullptr;
  std::atomic<size_t> users = 0;
};

namespace coshim::co {

// Keeps a few stacks of released coroutines, since mapping one takes several system calls.
class StackCache {
 public:
  ~StackCache();

  // Empty when memory has run out.
  Stack take(int wanted_bytes);
  void give_back(Stack stack);

 private:
  Stack kept_[32];
  size_t count_ = 0;
};

}  // namespace coshim::co
