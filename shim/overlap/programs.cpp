#include "shim/overlap/programs.h"

#include "shim/overlap/server.h"
#include "shim/overlap/signals.h"

namespace coshim::overlap::programs {
namespace {

// Linux would not keep the oldest client waiting for a younger one, which may have stalled for good.
constexpr Nanoseconds kPatience = 2 * kSecond;

int holders = 0;
constinit Deadline end_of_patience;
constinit Channel turns;

}  // namespace

void take_turn(Connection& self) {
  if (!server->runs_unknown_programs || self.runs_programs || signals::is_in_handler()) return;
  while (holders != 0) {
    const bool is_oldest = connections.front() == &self;
    if (is_oldest && end_of_patience.remaining() == 0) break;
    self.interrupted = false;
    turns.wait(self, self.waiter, EPOLLIN | Channel::kOneAtATime, turns.edges(), WaitReason::kCondition, -1,
               is_oldest ? end_of_patience : Deadline{});
  }
  ++holders;
  self.runs_programs = true;
  end_of_patience = Deadline::after(kPatience);
}

void release(const Connection& connection) {
  if (connection.runs_programs && --holders == 0) turns.pass_on(&server->loop);
}

}  // namespace coshim::overlap::programs
