#include "shim/queue/helper/drain.h"

#include <sys/resource.h>
#include <sys/sysinfo.h>

#include <algorithm>

#include "shim/status/cgroup.h"
#include "shim/status/status.h"

namespace coshim::queue::helper {
namespace {

constexpr uint64_t kMostBufferedBytes = 256 << 20;
constexpr uint64_t kPartOfMemory = 8;
// Longer than TCP goes on trying for a socket that has been closed.
constexpr Nanoseconds kLeastPatience = 300 * kSecond;
constexpr Nanoseconds kLongestPauseAtExit = 15 * kSecond;
constexpr Nanoseconds kRecheck = 100 * kMillisecond;

uint64_t room = 0;
uint64_t used = 0;

template <class Predicate>
bool has_drain(Predicate matches) {
  Job* job = jobs.front();
  while (job && !(job->state == Job::State::kDraining && matches(static_cast<Drain&>(*job))))
    job = Jobs::after(*job);
  return job != nullptr;
}

}  // namespace

void Drain::read_memory_limits() {
  struct sysinfo machine {};
  raw::call(SYS_sysinfo, &machine);
  uint64_t least = std::min<uint64_t>(machine.totalram * machine.mem_unit, cgroup::memory_limit());
  for (const int resource : {RLIMIT_AS, RLIMIT_DATA}) {
    rlimit64 limit{};
    raw::call(SYS_prlimit64, 0, resource, nullptr, &limit);
    least = std::min<uint64_t>(least, limit.rlim_cur);
  }
  room = std::min(kMostBufferedBytes, least / kPartOfMemory);
}

Drain::Drain(Fd client, Fd link, pid_t worker, Nanoseconds timeout)
    : Job(std::move(client)),
      link_(std::move(link)),
      own_linger_(kernel::option<linger>(socket.fd(), SOL_SOCKET, SO_LINGER)),
      worker_(worker),
      timeout_(timeout) {
  state = State::kDraining;
  socket.reset_on_close();
  ++status.coroutines_started;
}

Drain::~Drain() {
  ++status.coroutines_finished;
  while (!chunks_.empty()) drop_chunk();
}

void Drain::shut_down(uint64_t id) {
  has_drain([&](Drain& drain) { return drain.id == id && (drain.shuts_down_ = true); });
}

bool Drain::settle(pid_t worker, Nanoseconds start) {
  return !has_drain([&](Drain& drain) {
    if (drain.worker_ != worker) return false;
    if (drain.bytes != 0 || kernel::unread_bytes(drain.link_.fd()) != 0)
      return now() - std::max(start, drain.since) < kLongestPauseAtExit;
    kernel::set_option(drain.socket.fd(), SO_LINGER, drain.own_linger_);
    return false;
  });
}

void Drain::drop_chunk() {
  Chunk* chunk = chunks_.pop_front();
  bytes -= chunk->end - chunk->begin;
  status.buffered_bytes -= chunk->end - chunk->begin;
  used -= sizeof *chunk;
  unmap_pages(chunk, sizeof *chunk);
}

// Past the bound, the link fills and the worker's write blocks. Each drain may have one chunk all the same.
bool Drain::fill() {
  Chunk* chunk = chunks_.back();
  if (has_all_) return false;
  if (!chunk || chunk->end == sizeof chunk->bytes) {
    void* pages = !chunk || used + sizeof *chunk <= room ? map_pages(sizeof *chunk) : nullptr;
    if (!pages) return false;
    chunks_.push_back(*(chunk = new (pages) Chunk));
    used += sizeof *chunk;
  }
  const long count =
      raw::call(SYS_read, link_.fd(), chunk->bytes + chunk->end, sizeof chunk->bytes - chunk->end);
  has_all_ = count <= 0 && count != -EAGAIN;
  if (count <= 0 || has_failed_) return count > 0;
  if (bytes == 0) since = now();
  chunk->end += count;
  bytes += count;
  status.buffered_bytes += count;
  return true;
}

bool Drain::flush() {
  if (bytes == 0) return false;
  Chunk& chunk = *chunks_.front();
  const long count = raw::call(SYS_sendto, socket.fd(), chunk.bytes + chunk.begin, chunk.end - chunk.begin,
                               MSG_DONTWAIT | MSG_NOSIGNAL, nullptr, 0);
  if (count == -EAGAIN) return false;
  if (count < 0) return fail(-count), true;
  chunk.begin += count;
  bytes -= count;
  status.buffered_bytes -= count;
  since = now();
  if (chunk.begin == sizeof chunk.bytes) drop_chunk();
  return true;
}

// The link stays open, since a write to a closed one could raise SIGPIPE where Linux would not.
void Drain::fail(int error) {
  has_failed_ = true;
  while (!chunks_.empty()) drop_chunk();
  raw::call(SYS_sendto, link_.fd(), &error, sizeof error, MSG_NOSIGNAL, nullptr, 0);
}

// A program's timeout may be only a tick, after which it would have written again. So it counts for little,
// and for nothing while the program is still writing.
Nanoseconds Drain::patience() const {
  if (kernel::poll(link_.fd(), POLLRDHUP) == 0) return kNever;
  return are_orphans ? kLeastPatience : std::max(timeout_, kLeastPatience);
}

void Drain::run() {
  while (!has_all_ || bytes != 0) {
    const bool has_filled = fill();
    if (flush() || has_filled) {
      yield();
    } else if (bytes != 0 && now() - since >= patience()) {
      kernel::abort_connection(socket.fd());
      fail(ETIMEDOUT);
    } else if (!has_all_ || bytes != 0) {
      wait(bytes != 0 ? Channel::kWritable : 0, now() + kRecheck, has_all_ ? nullptr : &link_);
    }
  }
  if (shuts_down_) raw::call(SYS_shutdown, socket.fd(), SHUT_WR);
  // A close that lingers would stop every other job. The data is sent all the same.
  const bool is_last = kernel::poll(link_.fd(), 0) & POLLHUP;
  kernel::set_option(socket.fd(), SO_LINGER, is_last && own_linger_.l_linger != 0 ? linger{} : own_linger_);
  // Unread input would make the close a reset. The program may have read to the end, before this came.
  for (size_t left = is_last ? kernel::unread_bytes(socket.fd()) : 0; left != 0;) {
    static char waste[16 << 10];
    const long count =
        raw::call(SYS_recvfrom, socket.fd(), waste, sizeof waste, MSG_DONTWAIT, nullptr, nullptr);
    left -= count > 0 ? std::min<size_t>(count, left) : left;
  }
  socket.release();
  if (!has_failed_) fail(0);
}

}  // namespace coshim::queue::helper
