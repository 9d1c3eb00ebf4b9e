#include "shim/threads/scheduler/recall.h"

#include <sys/socket.h>
#include <sys/uio.h>

#include <algorithm>

#include "shim/threads/scheduler/worker.h"

namespace coshim::threads {
namespace {

bool is_stream(int fd) {
  int type = 0;
  socklen_t size = sizeof type;
  return raw::call(SYS_getsockopt, fd, SOL_SOCKET, SO_TYPE, &type, &size) == 0 && type == SOCK_STREAM;
}

// Whether it blocks until it has moved all its bytes.
bool moves_all(const Call& call) {
  if (call.number != SYS_recvfrom)
    return call.number == SYS_write || call.number == SYS_writev || call.number == SYS_sendto;
  return (call.get<int>(3) & (MSG_WAITALL | MSG_PEEK)) == MSG_WAITALL && is_stream(call.get<int>(0));
}

// The call that moves the next bytes after so many, in a row. Its count is 0 if there are none.
Call next_piece(const Call& call, size_t done) {
  if (call.number != SYS_writev)
    return call.with(1, call.get<char*>(1) + done).with(2, call.get<size_t>(2) - done);
  iovec piece{};
  for (int i = 0; i < call.get<int>(2) && copy_in(piece, call.get<iovec*>(1) + i);
       ++i, done -= piece.iov_len) {
    if (done < piece.iov_len)
      return Call::of(SYS_write, call.get<int>(0), static_cast<char*>(piece.iov_base) + done,
                      piece.iov_len - done);
  }
  return {};
}

// False if the thread has a signal to take.
bool give_way_if_recalled(Thread& self) {
  if (self.worker().is_recalled()) self.give_way();
  return !self.is_signalled(WaitReason::kNone);
}

}  // namespace

// Polls and reads of sockets may have a timeout too, but they park when they are next made.
bool can_be_recalled(const Call& call) {
  constexpr long kCalls[] = {
      SYS_futex,  SYS_semtimedop,   SYS_write,           SYS_writev,     SYS_sendto,      SYS_recvfrom,
      SYS_flock,  SYS_fcntl,        SYS_wait4,           SYS_waitid,     SYS_semop,       SYS_msgsnd,
      SYS_msgrcv, SYS_mq_timedsend, SYS_mq_timedreceive, nr::open,       SYS_openat,      SYS_openat2,
      nr::creat,  SYS_read,         SYS_readv,           nr::accept,     SYS_accept4,     nr::poll,
      SYS_ppoll,  nr::select,       SYS_pselect6,        nr::epoll_wait, SYS_epoll_pwait, SYS_splice,
      SYS_tee,    nr::futex_waitv,  nr::futex_wait};
  if (call.number == SYS_recvmsg) return !(call.get<int>(2) & MSG_WAITALL);
  if (call.number == SYS_recvfrom && (call.get<int>(3) & MSG_WAITALL)) return !(call.get<int>(3) & MSG_PEEK);
  return std::ranges::count(kCalls, call.number) != 0;
}

long finish_recalled(Thread& self, const Call& call, long result, Nanoseconds began,
                     long (*make)(Thread&, const Call&)) {
  timespec timeout{};
  if (const int index = relative_timeout_of(call); index != 0 && copy_in(timeout, call.get<void*>(index))) {
    while (is_restart(result) && give_way_if_recalled(self)) {
      timespec left = to_timespec(std::max<Nanoseconds>(to_nanoseconds(timeout) - (now() - began), 0));
      result = make(self, call.with(index, &left));
    }
    return result;
  }
  if (result <= 0 || !moves_all(call)) return result;
  for (Call piece; (piece = next_piece(call, result)).get<long>(2) != 0 && give_way_if_recalled(self);) {
    const long count = make(self, piece);
    if (count > 0) result += count;
    const bool was_cut_short = self.worker().is_recalled() && (count > 0 || is_restart(count));
    if (count != piece.get<long>(2) && !was_cut_short) break;
  }
  return result;
}

}  // namespace coshim::threads
