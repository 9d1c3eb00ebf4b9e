#include "shim/queue/helper/wakeup.h"

#include <fcntl.h>
#include <netinet/tcp.h>

#include <cstring>

#include "core/message.h"

namespace coshim::queue::helper::wakeup {
namespace {

constexpr int kPorts = UINT16_MAX + 1 - kFirstWakeupPort;
constexpr unsigned kMostUnclaimed = 8;
constexpr Nanoseconds kLongestConnect = 200 * kMillisecond;
constexpr int kNetworkNamespaceCookie = 71;  // SO_NETNS_COOKIE, from Linux 5.14

struct State {
  Address target;
  Address source;
  int fd = -1;
  bool is_prepared = false;
  bool is_connected = false;
  bool was_refused = false;
  unsigned attempts = 0;
  unsigned unclaimed = 0;  // in a row
};

constinit State state;

// Binding to the target's own address fails unless that is on this machine.
long connect_from_next_source() {
  Address& source = state.source = state.target;
  const unsigned attempt = state.attempts++;
  if (source.is_inet()) {
    source.v4.sin_port = htons(kFirstWakeupPort + attempt % kPorts);
  } else {
    source = Address::abstract(Line(kWakeupName, raw::call(SYS_getpid), "-", attempt).c_str());
  }
  Fd socket(raw::call(SYS_socket, source.storage.ss_family, SOCK_STREAM | SOCK_NONBLOCK, 0));
  if (!socket) return socket.get();
  const int off = 0;
  if (source.storage.ss_family == AF_INET6)
    raw::call(SYS_setsockopt, socket.get(), IPPROTO_IPV6, IPV6_V6ONLY, &off, sizeof off);
  kernel::set_option(socket.get(), SO_REUSEADDR, 1);
  kernel::set_option(socket.get(), SO_LINGER, linger{1, 0});  // No TIME_WAIT is left on the port.
  long result = raw::call(SYS_bind, socket.get(), &source.storage, source.size);
  if (result == 0) result = raw::call(SYS_connect, socket.get(), &state.target.storage, state.target.size);
  if (result != 0 && result != -EINPROGRESS) return result;
  state.fd = socket.release();
  return 0;
}

void close() {
  raw::call(SYS_close, std::exchange(state.fd, -1));
  state.is_connected = false;
}

}  // namespace

// By a descriptor, the socket can still be reached when its path has been removed or given to another.
void remember_path(int listener) {
  Address& target = state.target = Address::of(listener);
  if (target.is_inet() || target.local.sun_path[0] == '\0') return;
  const long path = raw::call(SYS_openat, AT_FDCWD, target.local.sun_path, O_PATH);
  std::strcpy(target.local.sun_path, Line("/proc/self/fd/", path).c_str());  // NOLINT: it is short.
  target.size = sizeof target.local;
}

bool is_in_own_network(int listener) {
  const auto network_of = [](int fd) {
    return kernel::option<uint64_t>(fd, SOL_SOCKET, kNetworkNamespaceCookie);
  };
  return network_of(Fd(raw::call(SYS_socket, AF_UNIX, SOCK_STREAM, 0)).get()) == network_of(listener);
}

long prepare(int listener, int client) {
  if (state.is_prepared) return 0;
  if (state.target.is_inet()) state.target = Address::of(client);
  // For a listener, these two are the length of its queue and the limit.
  const auto info = kernel::option<tcp_info>(listener, IPPROTO_TCP, TCP_INFO);
  long result = send();
  if (result == 0 && !state.is_connected && info.tcpi_unacked <= info.tcpi_sacked) {
    kernel::poll(state.fd, POLLOUT, kLongestConnect);
    result = check();
    const auto later = kernel::option<tcp_info>(listener, IPPROTO_TCP, TCP_INFO);
    if (result == 0 && !state.is_connected && later.tcpi_unacked <= later.tcpi_sacked) result = -ETIMEDOUT;
  }
  state.is_prepared = result == 0 || result == -EAGAIN;
  if (!state.is_prepared) close();
  return state.is_prepared ? 0 : result;
}

long send() {
  if (is_outstanding() || is_futile()) return 0;
  long result = -EADDRINUSE;
  for (int left = kPorts; left != 0 && (result == -EADDRINUSE || result == -EADDRNOTAVAIL); --left)
    result = connect_from_next_source();
  if (result == 0) result = check();
  state.was_refused = result == -ECONNREFUSED;
  return result;
}

long check() {
  const int events = is_outstanding() ? kernel::poll(state.fd, POLLIN | POLLOUT) : 0;
  if (events & ~POLLOUT) {
    const int error = kernel::option<int>(state.fd, SOL_SOCKET, SO_ERROR);
    state.unclaimed += state.is_connected;
    close();
    return error != 0 ? -error : -ECONNRESET;
  }
  // So a program that gets it sees only a client that has left. The end of input also gets it past
  // TCP_DEFER_ACCEPT, and is sent again if a full queue has dropped the end of the handshake.
  if (events != 0 && !std::exchange(state.is_connected, true)) raw::call(SYS_shutdown, state.fd, SHUT_WR);
  return 0;
}

bool is_queued() { return state.is_connected; }

bool is_futile() { return state.was_refused || state.unclaimed >= kMostUnclaimed; }

bool is_outstanding() { return state.fd >= 0; }

// An IPv4 listener and an IPv6 one never share a helper, so the two addresses have one form.
bool claim(const Address& peer) {
  if (!is_outstanding() || peer.bytes() != state.source.bytes()) return false;
  close();
  state.unclaimed = 0;
  return true;
}

void forget() {
  close();
  state.is_prepared = state.was_refused = false;
  state.unclaimed = 0;
}

}  // namespace coshim::queue::helper::wakeup
