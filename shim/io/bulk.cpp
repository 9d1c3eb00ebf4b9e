// Transfers that have no way to say "do not wait". Each waits for readiness first, and then makes the
// call by the route that copes if it blocks after all.
#include <fcntl.h>
#include <linux/sock_diag.h>
#include <sys/socket.h>

#include <algorithm>

#include "shim/io/dispatch.h"
#include "shim/io/operation.h"

namespace coshim::io {
namespace {

// About how much a writable socket takes without blocking. Its accounts include overhead.
size_t room_in(int socket) {
  constexpr size_t kAtLeast = 1024;
  uint32_t memory[SK_MEMINFO_VARS] = {};
  socklen_t size = sizeof memory;
  raw::call(SYS_getsockopt, socket, SOL_SOCKET, SO_MEMINFO, memory, &size);
  const uint32_t used = std::max(memory[SK_MEMINFO_WMEM_QUEUED], memory[SK_MEMINFO_WMEM_ALLOC]);
  return std::max<size_t>((memory[SK_MEMINFO_SNDBUF] - std::min(used, memory[SK_MEMINFO_SNDBUF])) / 2,
                          kAtLeast);
}

bool is_blocking_stream(Operation& operation) {
  return is_stream(operation.kind()) && !operation.descriptor->is_nonblocking();
}

// Moves the count at `count_index` into the socket at `socket_index`, a piece at a time.
long fill_socket(Operation& out, const Call& call, int socket_index, int count_index) {
  const size_t size = std::min<size_t>(call.get<size_t>(count_index), 0x7ffff000);
  Call next = call;
  size_t done = 0;
  do {
    long moved = out.wait_until_ready(WaitReason::kWrite);
    size_t piece = size - done;
    if (moved == 0) piece = std::min<size_t>(piece, out.use(room_in));
    if (moved == 0 || moved == -kCannotWait) {
      moved = out.in_kernel(next.with(count_index, piece), Blocks::kRarely, socket_index);
    }
    if (done != 0) out.note_late_error(moved);
    if (moved < 0) return done != 0 ? static_cast<long>(done) : moved;
    done += moved;
    if (static_cast<size_t>(moved) < piece) break;
    // splice stops when its pipe is empty.
    if (call.number == SYS_splice) next.arguments[5] |= SPLICE_F_NONBLOCK;
  } while (done < size);
  return done;
}

}  // namespace

long sys_sendfile(Task& self, const Call& call) {
  Operation out(self, call.get<int>(0), Direction::kOut);
  if (call.get<long>(3) <= 0 || !is_blocking_stream(out)) return out.in_kernel(call, Blocks::kRarely);
  return fill_socket(out, call, 0, 3);
}

long sys_splice(Task& self, const Call& call) {
  Operation in(self, call.get<int>(0), Direction::kIn);
  Operation out(self, call.get<int>(2), Direction::kOut);
  const bool is_plain = call.get<long>(4) > 0 && call.get<long>(1) == 0 && call.get<long>(3) == 0;
  if (is_plain && in.kind() == Kind::kPipe && is_blocking_stream(out)) return fill_socket(out, call, 2, 4);
  if (is_plain && in.kind() == Kind::kTcp && out.kind() == Kind::kPipe && is_blocking_stream(in)) {
    const long outcome = in.wait_until_ready(WaitReason::kRead);
    if (outcome != 0 && outcome != -kCannotWait) return outcome;
  }
  return in.in_kernel(call, Blocks::kRarely);
}

long sys_recvmmsg(Task& self, const Call& call) {
  Operation in(self, call.get<int>(0), Direction::kIn);
  if (in.kind() == Kind::kDatagram && call.get<unsigned>(2) != 0 && !(call.get<int>(3) & ~MSG_WAITFORONE)) {
    const long outcome = in.wait_until_ready(WaitReason::kRead);
    if (outcome != 0 && outcome != -kCannotWait) return outcome;
  }
  return in.in_kernel(call, Blocks::kRarely);
}

}  // namespace coshim::io
