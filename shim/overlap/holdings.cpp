#include "shim/overlap/holdings.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstdlib>

#include "core/memory.h"
#include "shim/io/descriptor.h"
#include "shim/overlap/server.h"

namespace coshim::overlap::holdings {
namespace {

constexpr rlim64_t kMostDescriptors = 1 << 22;
// The runtime's own descriptors lie in this part too.
constexpr int kKeptForOldest = 24;

Holding* table = nullptr;
int table_size = 0;
int highest_opened = 0;
int end_for_clients = 0;
int end_for_handlers = 0;
constinit Channel room;

Holding* find(int fd) { return fd >= 0 && fd < table_size ? &table[fd] : nullptr; }

// Returns the highest that the limit could become.
int read_limit() {
  rlimit64 limit{};
  raw::call(SYS_prlimit64, 0, RLIMIT_NOFILE, nullptr, &limit);
  const int end = std::min<rlim64_t>(limit.rlim_cur, server->uses_select ? FD_SETSIZE : kMostDescriptors);
  end_for_handlers = end - std::min(kKeptForOldest, end / 2);
  end_for_clients = end_for_handlers - end_for_handlers / (server->opens_may_wait() ? 16 : 2);
  return std::min(limit.rlim_max, kMostDescriptors);
}

bool is_next_number_below(const int& end) {
  if (server->has_gate && highest_opened + 1 < end) return true;
  read_limit();
  const long next = raw::call(SYS_fcntl, server->environment.poller().number(), F_DUPFD_CLOEXEC, 0);
  if (next >= 0) raw::call(SYS_close, next);
  return next >= 0 && next < end;
}

uint64_t inode_of(int fd) {
  struct stat status {};
  return raw::call(SYS_fstat, fd, &status) == 0 ? status.st_ino : 0;
}

bool note_inherited() {
  DIR* directory = opendir("/proc/self/fd");
  if (!directory) return false;
  while (const dirent* entry = readdir(directory)) {
    const int fd = entry->d_name[0] == '.' ? -1 : static_cast<int>(std::strtol(entry->d_name, nullptr, 10));
    Holding* holding = fd == dirfd(directory) ? nullptr : find(fd);
    if (holding) *holding = {{}, nullptr, inode_of(fd), fd, false, false};
  }
  closedir(directory);
  return true;
}

void disown(Holding& holding) {
  if (holding.owner) holding.owner->holdings.remove(holding);
  holding = {};
}

void forget_record(int fd) {
  io::DescriptorTable::before_close(fd, server->environment.poller());
  io::DescriptorTable::after_close(fd);
}

// Without the gate, fclose, socket, fcntl and setsockopt go unseen. So a number is checked at each use,
// and its record is never exclusive, which makes the handlers ask the kernel about flags and options.
void look_again(Connection& self, Holding& holding, int fd) {
  const uint64_t inode = inode_of(fd);
  if (inode != holding.inode) {
    forget_record(fd);
    note_opened(self, fd);
  }
  if (const io::DescriptorRef descriptor = io::DescriptorTable::find(fd)) descriptor->share();
  io::Descriptor::note_option_change();
}

}  // namespace

bool start() {
  table_size = read_limit();
  table = static_cast<Holding*>(map_pages(table_size * sizeof(Holding), MAP_NORESERVE));
  return table && (server->has_gate || note_inherited());
}

void note_opened(Connection& self, int fd, Opened how) {
  highest_opened = std::max(highest_opened, fd);
  Holding* holding = find(fd);
  if (!holding) return;
  disown(*holding);
  const bool is_libcs = how == Opened::kByLibc;
  const uint64_t inode = server->has_gate ? 0 : inode_of(fd);
  *holding = {{}, is_libcs ? nullptr : &self, inode, fd, how == Opened::kPrivate, is_libcs};
  if (!is_libcs) self.holdings.push_back(*holding);
}

void note_closed(int fd) {
  if (Holding* holding = find(fd)) disown(*holding);
  if (fd < end_for_handlers) room.pass_on(&server->loop);
}

void close(int fd) {
  if (owner_of(fd)) {
    forget_record(fd);
    raw::call(SYS_close, fd);
  }
  note_closed(fd);
}

bool may_wait_for(Connection& self, int fd) {
  Holding* holding = find(fd);
  if (!holding) return false;
  if (!server->has_gate) [[unlikely]]
    look_again(self, *holding, fd);
  return holding->owner == &self && holding->may_wait;
}

bool is_libcs(int fd) { return find(fd) && find(fd)->is_libcs; }

void release(Connection& connection) {
  while (Holding* holding = connection.holdings.pop_front()) *holding = {};
}

void close_all(Connection& connection) {
  for (const Holding* each = connection.holdings.front(); each; each = each->link.next) {
    if (owner_of(each->fd)) raw::call(SYS_close, each->fd);
  }
}

const Connection* owner_of(int fd) {
  const Holding* holding = find(fd);
  return holding && (server->has_gate || inode_of(fd) == holding->inode) ? holding->owner : nullptr;
}

bool has_room_for_client() { return is_next_number_below(end_for_clients); }

bool has_room_to_open(const Connection& self) {
  return connections.front() == &self || is_next_number_below(end_for_handlers);
}

void wait_for_room_to_open(Connection& self) {
  do {
    self.interrupted = false;
    room.wait(self, self.waiter, EPOLLIN | Channel::kOneAtATime, room.edges(), WaitReason::kCondition, -1,
              {});
  } while (!has_room_to_open(self));
  room.pass_on(self.loop);
}

}  // namespace coshim::overlap::holdings
