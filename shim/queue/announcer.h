// Makes readiness true: a wait reports a listener only with a client in hand, which accept then returns at
// once. One client is enough, since another worker could be serving a second. Listeners take turns at that.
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
  // For an accept while the helper has clients. False if a plain one is to be made instead.
  bool accept_while_held(Listener& listener, NextAccept next, Arrival& arrival);
  // For an accept, which may be on a duplicate of the listener and in any thread. False if there is no
  // client.
  bool take(int listener, int flags, Arrival& arrival);
  // Gives the client to the helper, since the program is doing something other than accepting it.
  void withdraw();
  void before_close(int fd);
  // For a forked child.
  void forget();

 private:
  struct Awakening {
    Interruption interruption = Interruption::kNone;  // by signals that have been let through
    bool has_timed_out = false;
    Nanoseconds unslept = 0;  // what is left to a plain wait, if it could not sleep
  };

  // Returns 0 early if that has left a client in the helper.
  long wait_once(Wait& wait, NextAccept next, Nanoseconds timeout);
  // Until the wait would end, but without making it. It may leave an upload in hand: see stop_signals.h.
  Awakening sleep(const Wait& wait);
  void keep(Listener& listener, const Arrival& arrival);
  bool keep_upload(const Wait& wait);
  bool announce(Listener& listener, Wait& wait, NextAccept next);

  std::atomic<Listener*> listener_ = nullptr;  // Whoever clears it has the client.
  Arrival arrival_;
  int flags_ = 0;
  bool may_have_lower_number_ = false;
  size_t next_to_serve_ = 0;
};

}  // namespace coshim::queue
