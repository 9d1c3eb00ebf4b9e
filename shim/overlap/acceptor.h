// Takes clients while other connections are live. With none, a connection makes the program's own
// blocking accept instead, so that signals, timeouts and errors are the kernel's.
#pragma once

#include <sys/socket.h>

#include "core/coroutine.h"
#include "core/wait_queue.h"
#include "shim/io/accept.h"
#include "shim/io/accept_timer.h"
#include "shim/io/descriptor.h"

namespace coshim::overlap {

// It has no stack: when the loop picks it, the scheduler calls it.
class Acceptor : public Coroutine {
 public:
  Acceptor(Environment& environment, int listener) : Coroutine(environment), listener(listener) {}

  // Returns 0 or -errno.
  long open();
  void close() { io::accept_timer::close(); }

  // Has the loop pick it once a client may be waiting, unless that is arranged already.
  void watch();
  void note_picked();
  bool has_client();
  // Returns a descriptor, with its address in `peer`, or -errno. Does not block for long.
  long take_client(int flags);
  // Before a call that a signal could interrupt.
  void stop_timer() { io::accept_timer::stop(); }
  // Tells the handlers of a descriptor that accept has returned.
  void introduce(int client, int flags) { io::register_client(*descriptor_, client, flags); }

  const int listener;
  sockaddr_storage peer{};
  socklen_t peer_size = 0;

 private:
  io::DescriptorRef descriptor_;
  Waiter waiter_;
  bool is_watching_ = false;
  bool was_empty_ = false;  // at the last poll, with no accept since
  bool may_have_client_ = true;
  uint32_t seen_ = 0;
  Nanoseconds patience_ = 10 * kMillisecond;
};

}  // namespace coshim::overlap
