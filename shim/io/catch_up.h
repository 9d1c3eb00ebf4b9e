// Does the work that has been put off (see deferred.h) before anything could show that it was.
#pragma once

#include "core/environment.h"
#include "core/loop.h"
#include "shim/io/combining.h"
#include "shim/io/read_ahead.h"
#include "shim/io/task.h"
#include "shim/syscalls/table.h"

namespace coshim::io {

// The I/O that a loop puts off for its tasks, in a mode that sees all their calls and passes them to
// before_call.
struct Deferrer {
  Burst burst;
  ReadAhead read_ahead;
};

void before_other_call(Task& self, const Call& call);
inline void before_call(Task& self, const Call& call) {
  if (!syscalls::has(call.number, syscalls::kUnseen | syscalls::kCatchesUp)) before_other_call(self, call);
}

inline void end_burst(const Task& self) {
  if (self.deferrer()) self.deferrer()->burst.end();
}

// These go either side of a write to a TCP socket, by a task that has a deferrer. The first returns the
// write's result if it needs no call, and otherwise 0. `shape` is a class of sizes, for predictions.
inline long before_write(Task& self, Descriptor& socket, int fd, unsigned shape,
                         WriteBuffer::Bytes bytes = {}) {
  Burst& burst = self.deferrer()->burst;
  if (!self.loop->has_slot()) {
    burst.end();
  } else {
    // Several loops would keep pushing each other's bytes.
    const bool is_taken = burst.before_write(socket, fd, shape, bytes, self.environment().limit() == 1);
    // Waiting in the kernel gives up the loop, and with it the watch over held bytes.
    if (burst.is_holding()) self.turn.kernel_reads_left = 0;
    if (is_taken) return std::ssize(bytes);
  }
  return socket.take_error();
}
inline void after_write(Task& self, Descriptor& socket, long count) {
  self.deferrer()->burst.after_write(socket, count > 0, self.loop->has_slot());
}

void catch_up(Descriptor& socket);
// The same, and nothing more is put off for it.
void rule_out_deferring(int fd);
// For a process that is about to end.
void push_all_held();
// For one that can write to memory which others read.
void stop_holding();
// For one whose calls will no longer all be seen, or in which the runtime's own may be forbidden.
void stop_deferring();

// These go before a descriptor gets out of sight: by dup, by fork, or in a sendmsg or sendmmsg.
void share(int fd);
void share_all();
void share_those_sent(const Task& self, const Call& call);

}  // namespace coshim::io
