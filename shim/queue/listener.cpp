#include "shim/queue/listener.h"

#include <algorithm>
#include <cstring>

#include "shim/overlap/start.h"
#include "shim/queue/helper/process.h"
#include "shim/status/status.h"

namespace coshim::queue {
namespace {

constinit Listener all_listeners[32];
size_t listener_count = 0;

void note_helper(pid_t pid) {
  static constinit size_t next = 0;
  if (std::ranges::count(status.helpers, pid) == 0) status.helpers[next++ % std::size(status.helpers)] = pid;
}

bool is_shortage(long error) {
  return error == -EMFILE || error == -ENFILE || error == -ENOMEM || error == -ENOBUFS || error == -EAGAIN;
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
  if (state != State::kLearning) return;
  state = State::kHolding;
  const char* why = status.mode == Mode::kThreads ? "the program has threads" : overlap::refusal();
  if (!why)
    why = kernel::is_blocking(fd) ? "the loop may hand its clients on" : "the listener is non-blocking";
  if (is_known_serial)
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
  const auto open_socket = [](int flags) {
    return Fd(kernel::call(SYS_socket, AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | flags, 0));
  };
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
  return result != 0 || is_same_user(link_.get()) ? result : -EACCES;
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
  if (result == 0) {
    note_helper(reply.message.helper);
    result = -reply.message.error;
  } else {
    link_ = Fd();
    reply = {{.kind = Message::kNo, .has_clients = is_shortage(result) && listener_.helper_has_clients}};
  }
  listener_.helper_has_clients = reply.message.has_clients;
  listener_.helper_has_work = reply.message.has_work;
  if (result != 0 && if_absent == IfAbsent::kStart && !is_shortage(result))
    listener_.leave_alone(Line("no helper can hold stalled clients: ", strerrordesc_np(-result)).c_str());
  return reply.message.kind != Message::kNo;
}

}  // namespace coshim::queue
