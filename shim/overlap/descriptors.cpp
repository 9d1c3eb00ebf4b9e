#include "shim/overlap/descriptors.h"

#include <fcntl.h>
#include <sys/mman.h>

#include <algorithm>

#include "core/memory.h"
#include "shim/overlap/server.h"
#include "shim/status/host.h"
#include "shim/syscalls/table.h"

namespace coshim::overlap::descriptors {
namespace {

constexpr rlim64_t kMostDescriptors = 1 << 22;
// The runtime's own descriptors lie in this part too.
constexpr int kKeptForOldest = 24;

Descriptor* table = nullptr;
int table_size = 0;
int highest_opened = 0;
int end_for_clients = 0;
int end_for_handlers = 0;
rlim64_t most_usable = kMostDescriptors;

Descriptor* find(int fd) { return fd >= 0 && fd < table_size ? &table[fd] : nullptr; }

// Returns the highest that the limit could become.
int read_limit() {
  const rlimit64 limit = limit_of(RLIMIT_NOFILE);
  const int end = std::min(limit.rlim_cur, most_usable);
  end_for_handlers = end - std::min(kKeptForOldest, end / 2);
  end_for_clients = end_for_handlers - end_for_handlers / 16;
  return std::min(limit.rlim_max, kMostDescriptors);
}

bool is_next_number_below(const int& end) {
  if (highest_opened + 1 < end) return true;
  read_limit();
  const long next = raw::call(SYS_fcntl, server->environment.poller().number(), F_DUPFD_CLOEXEC, 0);
  if (next >= 0) raw::call(SYS_close, next);
  return next >= 0 && next < end;
}

void change(int fd, Connection* owner, Descriptor::State state) {
  Descriptor* entry = find(fd);
  if (!entry) return;
  if (entry->owner) {
    entry->owner->descriptors.remove(*entry);
    entry->owner->waitable -= entry->state == Descriptor::kWaitable;
  }
  *entry = {{}, owner, fd, state};
  if (!owner) return;
  owner->descriptors.push_back(*entry);
  owner->waitable += state == Descriptor::kWaitable;
}

}  // namespace

bool start(bool uses_select) {
  if (uses_select) most_usable = FD_SETSIZE;
  table_size = read_limit();
  table = static_cast<Descriptor*>(map_pages(table_size * sizeof(Descriptor), MAP_NORESERVE));
  return table != nullptr;
}

void note_opened(Connection& self, int fd, bool is_waitable) {
  highest_opened = std::max(highest_opened, fd);
  std::ranges::replace(self.last_closed, fd, -1);
  change(fd, &self, is_waitable ? Descriptor::kWaitable : Descriptor::kBlocking);
}

void note_closed(Connection& self, int fd) {
  self.last_closed = {fd, self.last_closed[0], self.last_closed[1], self.last_closed[2]};
  change(fd, nullptr, Descriptor::kClosed);
}

const Connection* owner_of(int fd) { return find(fd) ? find(fd)->owner : nullptr; }

bool may_wait_for(const Connection& self, int fd) {
  return owner_of(fd) == &self && table[fd].state == Descriptor::kWaitable;
}

bool blocks(int fd) { return find(fd) && table[fd].state == Descriptor::kBlocking; }

// Without a proof, handlers may share what one of them has opened, and may open things unseen.
bool is_stale(const Connection& self, int fd) {
  const Descriptor* entry = find(fd);
  if (entry && entry->owner == &self) [[likely]]
    return false;
  if (!entry || entry->state == Descriptor::kInherited) return PrivateFd::is_private(fd);
  return server->is_proved ||
         (entry->state != Descriptor::kClosed && std::ranges::count(self.last_closed, fd));
}

unsigned arguments_of(long number) {
  static constexpr auto kMasks = [] {
    std::array<uint8_t, syscalls::kNumbers> masks{};
    for (long call = 0; call < syscalls::kNumbers; ++call) {
      for (int index = 0; index < 6; ++index)
        masks[call] |= (syscalls::kRows[call].arguments[index] == 'f') << index;
      // These name numbers that need not be open.
      if (call == nr::dup2 || call == SYS_dup3 || call == SYS_close_range)
        masks[call] = call != SYS_close_range;
    }
    return masks;
  }();
  return static_cast<size_t>(number) < kMasks.size() ? kMasks[number] : 0;
}

void release(Connection& connection) {
  while (const Descriptor* entry = connection.descriptors.front())
    change(entry->fd, nullptr, Descriptor::kBlocking);
  connection.last_closed.fill(-1);
}

void close_all(const Connection& connection) {
  for (const Descriptor* entry = connection.descriptors.front(); entry; entry = entry->link.next)
    raw::call(SYS_close, entry->fd);
}

bool has_room_for_client() { return is_next_number_below(end_for_clients); }

bool has_room_to_open() { return is_next_number_below(end_for_handlers); }

}  // namespace coshim::overlap::descriptors
