// A coroutine that runs a function, for the tests of core/.
#pragma once

#include <gtest/gtest.h>

#include <functional>

#include "core/loop.h"
#include "core/stack.h"

namespace coshim {

inline constexpr size_t kStackBytes = size_t{64} << 10;

struct OwnedStack : Stack {
  OwnedStack() : Stack(map(kStackBytes)) {}
  ~OwnedStack() { unmap(); }
};

struct Job : Coroutine {
  using Body = std::function<void(Job&)>;

  Job(Environment& environment, Body code, SharedStack* shared = nullptr)
      : Coroutine(environment), body(std::move(code)) {
    if (!shared) context.start_on(stack.top, run, this);
    EXPECT_TRUE(!shared || context.start_on(*shared, run, this));
  }

  static void run(void* argument) {
    Job& self = *static_cast<Job*>(argument);
    self.body(self);
    self.is_done = true;
    self.suspend();
  }

  Wake wait_until(Deadline deadline) {
    arm();
    return park(WaitReason::kSleep, 0, deadline);
  }

  Body body;
  OwnedStack stack;
  Waiter waiter;
  std::atomic<bool> is_done = false;
};

}  // namespace coshim
