#include "shim/queue/common/link.h"

#include <cstring>

#include "core/message.h"

namespace coshim::queue {
namespace {

// Raise it when Message changes, so that workers of two releases keep to helpers of their own.
constexpr int kVersion = 2;

constexpr size_t kPathOffset = offsetof(sockaddr_un, sun_path);

// A message, with room for two descriptors.
struct Envelope {
  explicit Envelope(const Message& message) : part{const_cast<Message*>(&message), sizeof message} {}

  iovec part;
  struct {
    alignas(cmsghdr) char header[sizeof(cmsghdr)];
    int fds[2];
  } control = {{}, {-1, -1}};
  msghdr header = {nullptr, 0, &part, 1, &control, sizeof control, 0};
};

}  // namespace

Address Address::of(int socket) {
  Address address;
  kernel::call(SYS_getsockname, socket, &address.storage, &address.size);
  return address;
}

Address Address::abstract(std::string_view name) {
  Address address;
  address.local.sun_family = AF_UNIX;
  std::memcpy(address.local.sun_path + 1, name.data(), name.size());
  address.size = kPathOffset + 1 + name.size();
  return address;
}

Address helper_address(int listener) {
  const Address bound = Address::of(listener);
  uint64_t host[2] = {};
  if (bound.storage.ss_family == AF_INET) host[0] = bound.v4.sin_addr.s_addr;
  if (bound.storage.ss_family == AF_INET6) std::memcpy(host, &bound.v6.sin6_addr, sizeof host);
  const uint64_t place = bound.is_inet() ? bound.port() : kernel::inode_of(listener);
  return Address::abstract(
      Line("coshim-queue-", kVersion, "-", bound.storage.ss_family, "-", host[0], "-", host[1], "-", place)
          .c_str());
}

long send_message(int link, const Message& message, int client, int listener) {
  Envelope envelope(message);
  size_t count = 0;
  for (const int fd : {listener, client}) {
    if (fd >= 0) envelope.control.fds[count++] = fd;
  }
  *CMSG_FIRSTHDR(&envelope.header) = {CMSG_LEN(count * sizeof(int)), SOL_SOCKET, SCM_RIGHTS};
  if (count == 0) envelope.header.msg_controllen = 0;
  return std::min(kernel::call(SYS_sendmsg, link, &envelope.header, MSG_NOSIGNAL), 0L);
}

long receive_message(int link, Received& received, bool has_listener) {
  Envelope envelope(received.message);
  const long count = kernel::call(SYS_recvmsg, link, &envelope.header, MSG_CMSG_CLOEXEC);
  if (count < 0) return count;
  received.listener = Fd(envelope.control.fds[!has_listener]);
  received.client = Fd(envelope.control.fds[has_listener]);
  if (count != sizeof(Message)) return -ECONNRESET;
  return envelope.header.msg_flags & MSG_CTRUNC ? -EMFILE : 0;
}

}  // namespace coshim::queue
