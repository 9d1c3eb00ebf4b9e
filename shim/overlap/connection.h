// One trip round the accept loop: a copy of the program as it was at its first accept.
#pragma once

#include "core/list.h"
#include "shim/io/task.h"
#include "shim/overlap/scratch.h"
#include "shim/threads/signals/signal_set.h"

namespace coshim::overlap {

using threads::SignalSet;

class Connection;

// What is known of one descriptor number. See holdings.h.
struct Holding {
  Link<Holding> link;
  Connection* owner;
  uint64_t inode;  // kept only while closes cannot be seen
  int fd;
  bool may_wait;
  bool is_libcs;  // libc talks to a daemon through it
};

// What a signal handler that has run means for a blocked call.
enum class Interruption : uint8_t { kNone, kRestarts, kFails };

class Connection final : public Task {
 public:
  using Task::Task;

  long serve(const Call& call) override;
  long kernel_call(const Call& call, Blocks blocks = Blocks::kRarely) override;
  bool is_signalled(WaitReason reason) override;
  bool can_block_alone() const override { return false; }

  Link<Connection> live_link;
  uint64_t id = 0;          // counts clients from 1; 0 until it has one
  Nanoseconds started = 0;  // on CLOCK_MONOTONIC
  int accepted = -1;

  Interruption interruption = Interruption::kNone;
  bool has_own_mask = false;
  bool has_children = false;
  bool has_fatal_signal = false;  // A SIGPIPE that must wait for the older connections.
  SignalSet wait_mask = 0;        // What its ppoll, pselect or epoll_pwait was told to block.
  SignalSet own_mask = 0;         // while it is suspended
  Scratch::Copy scratch;          // while it is copied out
  List<Holding> holdings;
};

using Connections = List<Connection, &Connection::live_link>;

// All that have not come back to accept, oldest first. The first is the one that Linux would be serving.
extern constinit Connections connections;

}  // namespace coshim::overlap
