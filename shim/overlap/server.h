// The overlap mode of one process. Its scheduler runs on a stack of its own, between connections' turns.
#pragma once

#include "core/stack.h"
#include "shim/overlap/acceptor.h"
#include "shim/overlap/stage.h"
#include "shim/status/status.h"

namespace coshim::overlap {

class Server {
 public:
  Server(const analysis::AcceptSite& site, int flags, const analysis::Verdict& verdict, bool has_gate);

  // Returns 0 or -errno.
  long open(const analysis::Verdict& verdict);
  // Returns once in each connection, with what its accept is to return.
  long run();

  // The rest is for the running connection, inside the runtime.

  // For one that has come back to accept.
  [[noreturn]] void finish();
  // For one that leaves the loop. Returns with the mode ended, when the others have finished. If several
  // leave, only the oldest returns: natively the others would never have been accepted.
  void drain();
  // Ends the mode at once, for a signal handler that ends the process.
  void drop_younger_and_stop();
  // Ends the mode, and leaves the connections as they are.
  void stop();

  // Whether a handler can be suspended in an open until there is room. Not unless opens are seen, and not
  // between a look-up and the use of its result.
  bool opens_may_wait() const { return has_gate; }

  Environment environment;
  CountedLoop loop{environment};
  Acceptor acceptor;
  Stage stage;
  Connection* running = nullptr;
  const bool has_gate;
  const bool uses_select;
  const bool may_call_daemons;  // if the loop is not proved
  bool may_linger;              // A socket may have SO_LINGER.
  bool has_listener = true;     // until a signal handler closes it or shuts it down

 private:
  [[noreturn]] void schedule();
  bool clear_stage_for(Coroutine& next);
  Connection* make_connection();
  void admit();
  void pass_on_errors();
  bool has_memory_to_spare();
  void run_turn(Connection& connection);
  void retire(Connection& connection);
  void adopt_client(Connection& connection, int client);
  long return_from_accept(Connection& self);
  [[noreturn]] void give_way_to_leaver();
  void drop_all_but(const Connection& spared);

  sockaddr* const peer_;
  socklen_t* const peer_size_;
  Stack stack_;
  Connection* leaver_ = nullptr;
  List<Coroutine> short_of_memory_;  // ready, but the stage could not be cleared for them
  int last_errno_ = 0;  // As the last connection to end left them, for messages that show a stale one.
  int last_h_errno_ = 0;
  uint64_t last_id_ = 0;
  size_t live_ = 0;
  size_t live_with_headroom_ = 0;
  bool is_paused_ = false;  // until a connection ends
  bool has_finished_ = false;
};

// Null unless the mode is active.
extern constinit Server* server;

}  // namespace coshim::overlap
