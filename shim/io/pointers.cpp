#include "shim/io/pointers.h"

#include <linux/futex.h>
#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <climits>
#include <ctime>

#include "shim/io/signals.h"
#include "shim/syscalls/table.h"

// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming): the loader's name
extern "C" void* __libc_stack_end;

namespace coshim::io {
namespace {

constexpr uintptr_t kPage = 4096;
// Linux keeps other mappings further than this from the top of the main stack.
constexpr uintptr_t kSurelyStack = 64 << 20;

template <class Probe>
bool has_every_page(const void* pointer, size_t size, Probe is_good) {
  const auto begin = reinterpret_cast<uintptr_t>(pointer);
  const auto frame = reinterpret_cast<uintptr_t>(__builtin_frame_address(0));
  if (size == 0) return true;
  if (begin < kPage || begin + size < begin) return false;
  if (end_of_main_stack() - frame < kSurelyStack && begin >= frame && begin + size <= end_of_main_stack())
    return true;
  for (uintptr_t page = begin & -kPage; page < begin + size; page += kPage) {
    if (!is_good(page)) return false;
  }
  return true;
}

bool is_good_vector(const iovec* parts, size_t count) {
  return count <= IOV_MAX && is_readable(parts, count * sizeof(iovec));
}

// Null stands for no argument.
bool may_read(const Call& call, int index, size_t size) {
  return call.arguments[index] == 0 || is_readable(call.get<void*>(index), size);
}

bool may_write(const Call& call, int index, size_t size) {
  return call.arguments[index] == 0 || is_writable(call.get<void*>(index), size);
}

bool are_good_for_select(const Call& call) {
  const size_t bytes =
      (std::clamp(call.get<int>(0), 0, FD_SETSIZE) + NFDBITS - 1) / NFDBITS * sizeof(fd_mask);
  if (!may_write(call, 1, bytes) || !may_write(call, 2, bytes) || !may_write(call, 3, bytes) ||
      !may_write(call, 4, sizeof(timespec)))
    return false;
  if (call.number == nr::select || call.arguments[5] == 0) return true;
  auto* const* mask = call.get<SignalSet**>(5);
  return is_readable(static_cast<const void*>(mask), sizeof(void*)) &&
         (!*mask || is_readable(*mask, sizeof(SignalSet)));
}

}  // namespace

uintptr_t end_of_main_stack() { return reinterpret_cast<uintptr_t>(__libc_stack_end); }

// rt_sigprocmask reads its set before it finds that the operation is none.
bool is_readable(const void* begin, size_t size) {
  return has_every_page(begin, size, [](uintptr_t page) {
    return raw::call(SYS_rt_sigprocmask, -1, page, nullptr, sizeof(SignalSet)) != -EFAULT;
  });
}

// FUTEX_WAKE_OP adds nothing to a word, atomically, and wakes nobody.
bool is_writable(void* begin, size_t size) {
  return has_every_page(begin, size, [](uintptr_t page) {
    constexpr int kAddNothing = FUTEX_OP(FUTEX_OP_ADD, 0, FUTEX_OP_CMP_EQ, 0);
    return raw::call(SYS_futex, page, FUTEX_WAKE_OP_PRIVATE, 0, 0, page, kAddNothing) != -EFAULT;
  });
}

bool has_good_pointers(const Call& call) {
  constexpr size_t kMaskBytes = sizeof(SignalSet);
  switch (call.number) {
    case SYS_readv:
    case SYS_writev:
      return is_good_vector(call.get<iovec*>(1), call.get<size_t>(2));
    case SYS_recvmsg:
    case SYS_sendmsg: {
      const auto* message = call.get<msghdr*>(1);
      return is_readable(message, sizeof *message) && is_good_vector(message->msg_iov, message->msg_iovlen);
    }
    case SYS_recvmmsg:
      return may_read(call, 1, sizeof(mmsghdr)) && may_write(call, 4, sizeof(timespec));
    case SYS_ppoll:
      if (!may_write(call, 2, sizeof(timespec)) || !may_read(call, 3, kMaskBytes)) return false;
      [[fallthrough]];
    case nr::poll:
      return is_readable(call.get<void*>(0), call.get<unsigned>(1) * sizeof(pollfd));
    case nr::select:
    case SYS_pselect6:
      return are_good_for_select(call);
    case SYS_epoll_pwait:
      return may_read(call, 4, kMaskBytes);
    case SYS_nanosleep:
      return may_read(call, 0, sizeof(timespec)) && may_write(call, 1, sizeof(timespec));
    case SYS_clock_nanosleep:
      return may_read(call, 2, sizeof(timespec)) &&
             ((call.get<int>(1) & TIMER_ABSTIME) || may_write(call, 3, sizeof(timespec)));
    case SYS_clone3:
      return may_read(call, 0, sizeof(uint64_t));
    default:
      return true;
  }
}

}  // namespace coshim::io
