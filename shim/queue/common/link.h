// How a worker talks to its listener's helper: over a Unix socket with an abstract name, which every process
// that has the listener can work out. A link lasts for one exchange, so nothing stays in the program's table.
//
// The worker sends requests, of which the first carries the listener as proof. Each gets one reply.
#pragma once

#include <netinet/in.h>
#include <sys/un.h>

#include <optional>
#include <string_view>

#include "shim/queue/common/kernel.h"

namespace coshim::queue {

using kernel::Fd;

struct Address {
  union {
    sockaddr_storage storage{};
    sockaddr_in v4;
    sockaddr_in6 v6;
    sockaddr_un local;
  };
  socklen_t size = sizeof storage;

  static Address of(int socket);
  static Address abstract(std::string_view name);

  bool is_inet() const { return storage.ss_family == AF_INET || storage.ss_family == AF_INET6; }
  // It lies at the same place in both families.
  uint16_t port() const { return ntohs(v4.sin_port); }
  std::string_view bytes() const { return {reinterpret_cast<const char*>(&storage), size}; }
};

// Where a helper's wake-up connections come from, so that workers need ask about no other client.
inline constexpr uint16_t kFirstWakeupPort = 65472;
inline constexpr char kWakeupName[] = "coshim-wakeup-";

inline bool may_be_wakeup(const Address& peer) {
  return peer.is_inet() ? peer.port() >= kFirstWakeupPort
                        : peer.bytes().starts_with(Address::abstract(kWakeupName).bytes());
}

// Listeners that share a port by SO_REUSEPORT share a helper, as a wake-up may reach any of them.
Address helper_address(int listener);

// What the program would do with a client that is not ready. See dry_run.h.
struct Forecast {
  enum Kind : uint8_t { kUnknown, kWaits, kAnswers, kCloses, kWaitsForOthers };
  Kind kind = kUnknown;
  Nanoseconds timeout = kNever;  // of the wait

  bool needs_release() const { return kind != kUnknown && kind != kWaits; }
};

struct Message {
  enum Kind : uint8_t {
    // Requests.
    kLook,        // only for the reply's counts
    kIsSending,   // Is a client ready, or has one lately sent part of its request?
    kTakeUpload,  // Gets that one as kClient, or kNo.
    kClaim,       // Is the connection from `peer` a wake-up?
    kHold,        // with a client
    kPutBack,     // with a client that is ready, and must keep its turn
    kTake,        // Gets kClient, kQuestion or kNo.
    kTaken,       // The client has arrived. Until then it is still the helper's.
    kForecast,    // answers a kQuestion
    kStop,        // Nobody is to be held any longer.
    kDrain,       // with a client. Gets an `id`, and the link carries the client's bytes from then on.
    kShutdown,    // of the drain with this `id`, after its last byte
    kAwait,       // Replies once the worker's drains are empty or stand still, or after `time`.
    // Replies.
    kYes,
    kNo,
    kClient,    // with one that is ready, or has been silent for `time` with `id` bytes unread
    kQuestion,  // with a client, on loan
  };

  Kind kind = kLook;
  bool expects_http = false;
  bool has_clients = false;  // whether the helper has any at all...
  bool has_work = false;     // ...and whether kTake would get something
  int error = 0;             // for kNo
  pid_t helper = 0;
  uint64_t id = 0;
  Nanoseconds time = 0;
  Forecast forecast{};
  Address peer{};
};

// A message, with the descriptors that came with it.
struct Received {
  Message message;
  Fd client{};
  Fd listener{};
};

// Neither waits for long: a message is small and is sent whole. Both return 0 or -errno.
long send_message(int link, const Message& message, int client = -1, int listener = -1);
long receive_message(int link, Received& received, bool has_listener = false);

}  // namespace coshim::queue
