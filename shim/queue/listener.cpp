#include "shim/queue/listener.h"

#include <sys/resource.h>

#include <algorithm>
#include <cstring>

#include "shim/overlap/start.h"
#include "shim/queue/helper/process.h"
#include "shim/status/host.h"
#include "shim/status/status.h"

namespace coshim::queue {
namespace {

constinit Listener all_listeners[32];
size_t listener_count = 0;

void note_helper(pid_t pid) {
  static constinit size_t next = 0;
  if (std::ranges::count(status.helpers, pid) == 0) status.helpers[next++ % std::size(status.helpers)] = pid;
}

// When the program has used up its descriptors, one beyond its soft limit will do for a moment.
Fd open_socket(int flags) {
  const Call call = Call::of(SYS_socket, AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | flags);
  Fd socket(kernel::make(call));
  rlimit64 limit{};
  if (socket.get() != -EMFILE || raw::call(SYS_prlimit64, 0, RLIMIT_NOFILE, nullptr, &limit) != 0)
    return socket;
  const rlimit64 raised = {limit.rlim_max, limit.rlim_max};
  raw::call(SYS_prlimit64, 0, RLIMIT_NOFILE, &raised, nullptr);
  socket = Fd(kernel::make(call));
  raw::call(SYS_prlimit64, 0, RLIMIT_NOFILE, &limit, nullptr);
  return socket;
}

// Anyone could have taken the name. A helper may date from before the worker gave up being root.
bool is_trusted(int link) {
  const uid_t user = kernel::option<ucred>(link, SOL_SOCKET, SO_PEERCRED).uid;
  return user == 0 || user == kernel::call(SYS_geteuid) || user == kernel::call(SYS_getuid);
}

bool is_shortage(long error) {
  return error == -EMFILE || error == -ENFILE || error == -ENOMEM || error == -ENOBUFS || error == -EAGAIN;
}

void explain_failure(Listener& listener, int error, bool has_helper) {
  static constinit bool has_told_of_shortage = false;
  const char* cause = strerrordesc_np(error);
  if (is_shortage(-error)) {
    if (!std::exchange(has_told_of_shortage, true))
      revise_fallback(
          Line("serving one connection at a time, and a stalled client could not be queued: ", cause));
  } else if (has_helper) {
    listener.leave_alone(Line("queueing needs to connect to the listener, and cannot: ", cause).c_str());
  } else {
    listener.leave_alone(error == ENOENT ? "queueing needs /proc"
                                         : Line("queueing cannot start its helper: ", cause).c_str());
  }
}

}  // namespace

std::span<Listener> listeners() { return {all_listeners, listener_count}; }

Listener* find_listener(int fd) {
  const auto found = std::ranges::find(listeners(), fd, &Listener::fd);
  return found != listeners().end() ? &*found : nullptr;
}

Listener* add_listener(const Listener& fresh) {
  Listener* slot = find_listener(-1);
  if (!slot && listener_count == std::size(all_listeners)) return nullptr;
  if (!slot) slot = &all_listeners[listener_count++];
  *slot = fresh;
  slot->is_shared = may_share_listener();
  const auto option = [&](int name) { return kernel::option<int>(fresh.fd, SOL_SOCKET, name); };
  if (option(SO_DOMAIN) == AF_UNIX ? option(SO_TYPE) != SOCK_STREAM : option(SO_PROTOCOL) != IPPROTO_TCP)
    slot->leave_alone();
  return slot;
}

bool has_waiting_client() {
  return std::ranges::any_of(listeners(),
                             [](Listener& each) { return kernel::poll(each.fd, POLLIN) == POLLIN; });
}

void Listener::start_holding(bool is_known_serial) {
  if (state == State::kLeftAlone || has_other_acceptors) return;
  state = State::kHolding;
  if (!is_known_serial || std::exchange(is_explained, true)) return;
  const char* why = status.mode == Mode::kThreads ? "the program has threads" : overlap::refusal();
  if (!why)
    why = kernel::is_blocking(fd) ? "the loop may hand its clients on" : "the listener is non-blocking";
  explain_fallback(Line("serving one connection at a time, with stalled clients queued: ", why));
}

void Listener::leave_alone(const char* why) {
  const State before = std::exchange(state, State::kLeftAlone);
  if (before == State::kLeftAlone) return;
  if (before == State::kHolding) {
    const kernel::SignalBlock block;
    HelperLink(*this).ask({Message::kStop});
  }
  const char* refusal = overlap::refusal();
  if (!why || (status.mode == Mode::kThreads && before != State::kHolding)) return;
  const Line line("serving one connection at a time: ", refusal ? refusal : "", refusal ? ", and " : "", why);
  before == State::kHolding ? revise_fallback(line) : explain_fallback(line);
}

// Whoever binds the name starts the helper. Links that come meanwhile wait in the socket's queue.
long HelperLink::connect(IfAbsent if_absent) {
  const Address address = helper_address(listener_.fd);
  const auto try_to_connect = [&]() -> long {
    link_ = Fd();
    link_ = open_socket(0);
    return link_ ? kernel::call(SYS_connect, link_.get(), &address.storage, address.size) : link_.get();
  };
  long result = try_to_connect();
  if (result == -ECONNREFUSED && if_absent == IfAbsent::kStart) {
    link_ = Fd();
    Fd rendezvous = open_socket(SOCK_NONBLOCK);
    result = rendezvous ? kernel::call(SYS_bind, rendezvous.get(), &address.storage, address.size)
                        : rendezvous.get();
    if (result == 0) result = kernel::call(SYS_listen, rendezvous.get(), SOMAXCONN);
    if (result == 0) result = helper::start_process(listener_.fd, rendezvous.get());
    rendezvous = Fd();
    if (result == 0 || result == -EADDRINUSE) result = try_to_connect();
    if (result == -ECONNREFUSED) result = -EAGAIN;
  }
  return result != 0 || is_trusted(link_.get()) ? result : -EACCES;
}

long HelperLink::exchange(const Message& request, int client, int listener) {
  long result = send_message(link_.get(), request, client, listener);
  // Too many descriptors are in flight for this user.
  if (result != 0) return result == -ETOOMANYREFS ? -EAGAIN : result;
  while ((result = receive_message(link_.get(), reply)) == -EINTR) {
  }
  return result;
}

bool HelperLink::ask(const Message& request, int client, IfAbsent if_absent) {
  const bool was_linked = static_cast<bool>(link_);
  long result = was_linked ? exchange(request, client, -1) : -ECONNRESET;
  // The helper may have been ending, for lack of work.
  for (int tries = 0; !was_linked && (result == -ECONNRESET || result == -EPIPE) && tries < 3; ++tries) {
    result = connect(if_absent);
    if (result == 0) result = exchange(request, client, listener_.fd);
  }
  const bool has_reply = result == 0;
  if (has_reply) {
    note_helper(reply.message.helper);
  } else {
    link_ = Fd();
    reply = {{.kind = Message::kNo,
              .has_clients = is_shortage(result) && listener_.helper_has_clients,
              .error = static_cast<int>(-result)}};
  }
  listener_.helper_has_clients = reply.message.has_clients;
  listener_.helper_has_work = reply.message.has_work;
  if (reply.message.error != 0 && if_absent == IfAbsent::kStart)
    explain_failure(listener_, reply.message.error, has_reply);
  return reply.message.kind != Message::kNo;
}

}  // namespace coshim::queue
