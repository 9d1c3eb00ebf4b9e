// The overlap mode of one process. Its scheduler runs on a stack of its own, between connections' turns.
//
// A connection that comes back to accept keeps its memory and takes the next client, so clients that come one
// after another are served exactly as natively. A copy is made only when no connection is free.
#pragma once

#include "core/stack.h"
#include "shim/overlap/acceptor.h"
#include "shim/overlap/shared_state.h"
#include "shim/overlap/start.h"
#include "shim/status/host.h"
#include "shim/status/status.h"

namespace coshim::overlap {

class Server {
 public:
  Server(const analysis::AcceptSite& site, const analysis::Verdict& verdict);

  // Returns 0 or -errno.
  long open(const analysis::Verdict& verdict);
  // The first accept. Returns once in each copy.
  long run(const AcceptCall& call);

  // The one that may use what is kept in reserve.
  Connection* oldest() const;

  // Natively no later client would be served before a handler has ended, and has seen the flag.
  void note_signal(int signal) { is_paused_ |= (flag_signals_ & bit_of(signal)) != 0; }

  // For a signal that is about to kill the process. Natively only the oldest client would see a normal close.
  static void reset_younger_on_close();

  // The rest is for the running connection, inside the runtime.

  long accept_again(const AcceptCall& call);
  // Suspends it until another has made progress. False if it has to go ahead regardless.
  bool hold_back();
  // For a futex wait. There is no other thread, so a lock's holder is a connection. False if it is not.
  bool wait_for_lock(int* word);

  // For one that ends the loop or the process. Returns with the mode ended, when the others have finished.
  // If several do so, only the oldest returns: natively the others would never have been accepted.
  void drain();
  // The same from a handler for a crash, on another stack. `frames` is where its stack pointer was.
  void drain_after_crash(char* frames);
  // Drains, except in a signal handler, which cannot wait and so resets the younger ones.
  void end();
  // Ends the mode, and leaves the connections as they are.
  void stop();

  Environment environment;
  CountedLoop loop{environment};
  Acceptor acceptor;
  Connection* running = nullptr;
  const bool is_proved;
  bool may_linger;               // A socket may have SO_LINGER.
  bool has_listener = true;      // until a signal handler closes it or shuts it down
  bool was_interrupted = false;  // A signal has made a call fail.
  uint64_t last_id = 0;
  uintptr_t log_position = 0;                         // when the running handler began its turn
  const bool shares_listener = may_share_listener();  // only without a proof

 private:
  [[noreturn]] void schedule();
  bool may_admit() const { return has_listener && !exiting_ && !is_paused_ && hung_up_ == 0; }
  void admit();
  Connection* take_spare();
  void resume(Connection& connection);
  void run_turn(Connection& connection);
  void release(Connection& held_back);
  void begin_client(Connection& self, int client);
  void end_client(Connection& self);
  long next_client(const AcceptCall& call);
  void step_aside(Connection& self, bool may_return);
  void discard(Connection& connection);

  // In exit.cpp.
  bool must_wait_for_others(Nanoseconds since);
  [[noreturn]] void give_way();
  void reset_all_but(const Connection& spared);

  SharedState state_;
  const SignalSet flag_signals_;
  Stack stack_;
  Connection* spare_ = nullptr;
  Connection* exiting_ = nullptr;
  List<Coroutine> held_back_;
  int first_flags_ = 0;
  int last_errno_ = 0;  // As the last handler to end left them, for messages that show a stale one.
  int last_h_errno_ = 0;
  int hung_up_ = 0;         // Their clients are done, and may send another that expects to come after.
  bool is_paused_ = false;  // until a handler ends
  bool has_looked_for_end_ = false;
  bool has_crashed_ = false;
};

// Null unless the mode is active.
extern constinit Server* server;

}  // namespace coshim::overlap
