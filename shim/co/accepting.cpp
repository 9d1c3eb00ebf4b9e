#include "shim/co/accepting.h"

#include <fcntl.h>

#include "core/lock.h"
#include "shim/co/routine.h"

namespace coshim::co {
namespace {

constinit Lock turns[31];

long set_file_lock(int fd, short type) {
  struct flock whole {};
  whole.l_type = type;
  return raw::call(SYS_fcntl, fd, F_SETLK, &whole);
}

}  // namespace

int readiness_of(int fd, short events) {
  pollfd question = {fd, events, 0};
  timespec at_once{};
  raw::call(SYS_ppoll, &question, 1, &at_once, nullptr, 0);
  return question.revents;
}

long accept_in_turn(const Call& call, io::Descriptor& listener) {
  if (!listener.is_listener || listener.is_nonblocking()) return call.make();
  const int fd = call.get<int>(0);
  const Guard guard(turns[listener.inode() % std::size(turns)]);
  const long locked = listener.is_exclusive() ? -ENOLCK : set_file_lock(fd, F_WRLCK);
  if (locked == -EAGAIN || locked == -EACCES) return -kTryLater;
  const long result = readiness_of(fd, POLLIN) != 0 ? call.make() : -kTryLater;
  if (locked == 0) set_file_lock(fd, F_UNLCK);
  return result;
}

void forget_acceptors() {
  for (Lock& lock : turns) new (&lock) Lock;
}

}  // namespace coshim::co
