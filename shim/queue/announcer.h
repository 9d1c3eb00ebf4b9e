// Makes readiness true: a wait reports a listener only with a client in hand, which accept then returns at
// once. One client is enough, since another worker could be serving a second. Listeners take turns at that.
//
// Natively the program would be reading from a client that is still sending. So it would not find itself
// idle, and a signal to stop would reach it only after it had accepted that client, and no later one.
#pragma once

#include <atomic>

#include "shim/queue/intake.h"
#include "shim/queue/wait.h"

namespace coshim::queue {

class Announcer {
 public:
  bool has_client() const { return listener_ != nullptr; }

  // Makes the wait, as often as it takes, and returns its result.
  long wait_for_clients(Wait& wait, NextAccept next);
  // Before an accept that may block. False if a signal has made it fail.
  bool await_client(Listener& listener);
  // For an accept, which may be on a duplicate of the listener and in any thread. False if there is no
  // client.
  bool take(int listener, int flags, Arrival& arrival);
  // Before any other call. A program may test its flag just after accept, so a held signal comes only now.
  void before_call() {
    if (is_stop_due_) [[unlikely]]
      release_stop();
  }
  // Gives the client to the helper, since the program is doing something other than accepting it.
  void withdraw();
  void before_close(int fd);
  // For a forked child.
  void forget();

 private:
  // Returns 0 early if that has left a client in the helper.
  long wait_once(Wait& wait, NextAccept next, Nanoseconds timeout);
  void hold_stop();
  void release_stop();
  void keep(Listener& listener, const Arrival& arrival);
  bool keep_upload(Listener& listener);
  long answer_stop(Wait& wait);
  bool announce(Listener& listener, Wait& wait, NextAccept next);

  std::atomic<Listener*> listener_ = nullptr;  // Whoever clears it has the client.
  Arrival arrival_;
  int flags_ = 0;
  bool may_have_lower_number_ = false;
  SignalSet held_signals_ = 0;  // blocked during a wait or until the accept after it
  bool is_stop_due_ = false;
  size_t next_to_serve_ = 0;
};

}  // namespace coshim::queue
