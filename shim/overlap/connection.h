// A copy of the program that goes round the accept loop. A new one starts from the first accept.
#pragma once

#include <array>

#include "core/list.h"
#include "shim/io/signals.h"
#include "shim/io/task.h"
#include "shim/overlap/scratch.h"

namespace coshim::overlap {

class Connection;

// A descriptor number. See descriptors.h.
struct Descriptor {
  // kInherited -> kWaitable or kBlocking   when a connection opens it
  // either     -> kClosed                  when it is closed, until it is opened again
  // either     -> kBlocking, with no owner when its owner ends and leaves it open
  enum State : uint8_t { kInherited, kWaitable, kBlocking, kClosed };

  Link<Descriptor> link;
  Connection* owner;
  int fd;
  State state;
};

class Connection final : public Task {
 public:
  // kActive   -> kHeldBack  when it is ready, but memory or descriptors are short; and back
  // kActive   -> kSpare     when it calls accept while others are live; and back for a client or a signal
  // kActive   -> kEnded     instead, if there is a better spare, or if an older one ends the process first
  enum State : uint8_t { kActive, kHeldBack, kSpare, kEnded };

  using Task::Task;

  long serve(const Call& call) override;
  long kernel_call(const Call& call, Blocks blocks = Blocks::kRarely) override;
  bool is_signalled(WaitReason reason) override;
  bool can_block_alone() const override { return false; }

  Link<Connection> live_link;
  Scratch::Copy scratch;  // while it is copied out
  List<Descriptor> descriptors;
  uint64_t id = 0;          // counts clients from 1; 0 while it has none
  uint64_t served = 0;      // how many clients' changes its memory holds
  long mapped = 0;          // bytes that this client's handler has mapped and not unmapped
  SignalSet wait_mask = 0;  // what its ppoll, pselect or epoll_pwait was told to block
  int accepted = -1;
  int accept_flags = 0;
  int waitable = 0;                                   // how many of its descriptors are
  int children = 0;                                   // started and not waited for
  std::array<int, 4> last_closed = {-1, -1, -1, -1};  // newest first
  State state = kActive;
  Interruption interruption = Interruption::kNone;
  bool has_effect = false;   // It has sent or logged something.
  bool has_hung_up = false;  // It has been suspended after closing its client.
  bool has_live_file =
      false;  // It has opened one that changes as it is read, such as a pipe or one in /proc.
  uint8_t open_log_lines = 0;  // by descriptor: its last write there did not end a line
  bool may_have_own_mask = false;
  bool may_hold_lock = false;  // that another waits for, so it must not be held back
};

using Connections = List<Connection, &Connection::live_link>;

// The active and the held back, oldest first. The first is the one that Linux would be serving.
extern constinit Connections connections;

}  // namespace coshim::overlap
