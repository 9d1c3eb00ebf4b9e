// What a worker knows of one listener.
//
//   kLearning -> kHolding     the program has waited for a new client alone, before writing to it, and has
//                             finished with it before coming back for the next
//   either    -> kLeftAlone   it has done otherwise, or no helper can be had
//
// In every state, accept swaps a helper's wake-up for a client, since another worker may be holding.
#pragma once

#include <span>

#include "shim/queue/common/link.h"

namespace coshim::queue {

struct Listener {
  enum class State : uint8_t { kLearning, kHolding, kLeftAlone };

  bool holds() const { return state == State::kHolding; }
  void start_holding(bool is_known_serial);
  // `why` completes a message, for a program that serves one client at a time. Others hear nothing.
  void leave_alone(const char* why = nullptr);

  int fd = -1;
  State state = State::kLearning;
  int flags = 0;  // of the latest accept
  uint8_t hints = 0;
  uint8_t inconclusive = 0;
  uint8_t since_read_after_reply = UINT8_MAX;  // connections since one that ended so
  bool is_seen_to_wait = false;                // Until then, a dry run comes before the first client is held.
  bool is_polled = false;
  bool is_shared = false;  // with a master, siblings or a service manager
  bool is_explained = false;
  bool expects_http = false;
  bool are_reads_seen = false;
  bool has_met_stall = false;  // The last client that was waited for did not become ready.
  bool has_drains = false;
  // As of the helper's last reply.
  bool helper_has_clients = false;
  bool helper_has_work = false;
};

// A pool of threads that each accept is not iterative.
inline constinit std::atomic<bool> has_other_acceptors = false;

// Those that have given a client. One that has been closed has no descriptor.
std::span<Listener> listeners();
Listener* find_listener(int fd);
// Null if there are too many.
Listener* add_listener(const Listener& fresh);
bool has_waiting_client();

// A worker's link to the helper. Signals must be blocked, unless the link is only waited on.
class HelperLink {
 public:
  enum class IfAbsent { kFail, kStart };

  explicit HelperLink(Listener& listener) : listener_(listener) {}

  // False if the reply is kNo, or there is none.
  bool ask(const Message& request, int client = -1, IfAbsent if_absent = IfAbsent::kFail);
  void confirm_client() { send_message(link_.get(), {Message::kTaken}); }
  Fd release() { return std::move(link_); }

  Received reply;

 private:
  long connect(IfAbsent if_absent);
  long exchange(const Message& request, int client, int listener);

  Listener& listener_;
  Fd link_;
};

}  // namespace coshim::queue
