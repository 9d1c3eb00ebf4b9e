#include "shim/io/descriptor.h"

#include <fcntl.h>
#include <linux/netlink.h>
#include <linux/perf_event.h>
#include <netinet/in.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <termios.h>

#include "core/memory.h"
#include "shim/io/combining.h"
#include "shim/io/readiness.h"

namespace coshim::io {
namespace {

// A forked child replaces it whole.
struct TableState {
  std::atomic<unsigned> end = 0;
  Lock lock;                   // for `free`, and for adding a leaf
  Descriptor* free = nullptr;  // never released: a lookup, or the poller, may still hold an address
  Lock accept_locks[31];
  Lock nesting_lock;
  bool may_nest = true;
  std::atomic<DescriptorTable::Duplicator*> duplicate_elsewhere = nullptr;
};

constinit TableState state;
std::atomic<uintptr_t> stamps = 1;

void extend_table_to(unsigned fd) {
  for (unsigned end = state.end; end <= fd && !state.end.compare_exchange_weak(end, fd + 1);) {
  }
}

uint64_t inode_in(const struct stat64& status) { return status.st_ino ^ (status.st_dev << 40); }

bool is_terminal(int fd, mode_t mode) {
  termios modes{};
  return S_ISCHR(mode) && raw::call(SYS_ioctl, fd, TCGETS, &modes) == 0;
}

bool is_performance_counter(int fd) {
  uint64_t id = 0;
  return raw::call(SYS_ioctl, fd, PERF_EVENT_IOC_ID, &id) == 0;
}

Kind kind_of(int fd, mode_t mode) {
  if (S_ISSOCK(mode)) {
    const Kind kind = socket_kind(socket_option<int>(fd, SO_DOMAIN), socket_option<int>(fd, SO_TYPE),
                                  socket_option<int>(fd, SO_PROTOCOL));
    return kind == Kind::kTcp && connects_by_writing(fd) ? Kind::kOther : kind;
  }
  if (S_ISFIFO(mode)) return Kind::kPipe;
  return (mode & S_IFMT) == 0 && !is_performance_counter(fd) ? Kind::kEventFile : Kind::kOther;
}

// Any other file gives EINVAL.
bool is_epoll_set(int fd, const Poller& poller) {
  return raw::call(SYS_epoll_ctl, fd, EPOLL_CTL_DEL, poller.number(), nullptr) == -ENOENT;
}

}  // namespace

Kind socket_kind(int domain, int type, int protocol) {
  const bool internet = domain == AF_INET || domain == AF_INET6;
  // A request to generic netlink may name a thread, so it must go by the mode's kernel_call.
  if (!internet && domain != AF_UNIX && (domain != AF_NETLINK || protocol == NETLINK_GENERIC))
    return Kind::kOther;
  if (type == SOCK_DGRAM || type == SOCK_RAW || (type == SOCK_SEQPACKET && !internet)) return Kind::kDatagram;
  if (type != SOCK_STREAM) return Kind::kOther;
  if (!internet) return Kind::kUnixStream;
  return protocol == 0 || protocol == IPPROTO_TCP ? Kind::kTcp : Kind::kOther;
}

long Descriptor::watch_event_file(Poller& poller, uint32_t events) {
  const Guard guard(state.nesting_lock);
  return use([&](int fd) -> long {
    return !state.may_nest && is_epoll_set(fd, poller) ? -ELOOP : poller.watch(channel, fd, events);
  });
}

bool Descriptor::ask_if_nonblocking() {
  const long flags = use([](int fd) { return raw::call(SYS_fcntl, fd, F_GETFL); });
  return flags > 0 && (flags & O_NONBLOCK);
}

Nanoseconds Descriptor::ask_for_timeout(Direction direction) {
  if (!is_socket(kind)) return kNever;
  auto& known = timeouts_[static_cast<int>(direction)];
  Nanoseconds span = 0;
  use([&](int fd) {
    const auto time = socket_option<timeval>(fd, direction == Direction::kIn ? SO_RCVTIMEO : SO_SNDTIMEO);
    span = to_nanoseconds(time.tv_sec, time.tv_usec * kMicrosecond);
    known = span = span == 0 ? kNever : span;
    return 0;
  });
  return span;
}

void Descriptor::forget_timeouts() {
  note_change();
  for (auto& known : timeouts_) known.store(kUnknown, std::memory_order_relaxed);
}

void Descriptor::note_default_options() {
  for (auto& known : timeouts_) known.store(kNever, std::memory_order_relaxed);
  no_low_water_at_.store(options_epoch.load(std::memory_order_relaxed), std::memory_order_relaxed);
}

bool Descriptor::passes_on_default_options() {
  if (has_had_options.load(std::memory_order_relaxed)) return false;
  // Waits for a client ask for the timeout anew, which shows a change that another process has made.
  const bool is_known = no_low_water_at_ == options_epoch && timeouts_[0] == kNever && timeouts_[1] == kNever;
  if (is_known ||
      (!has_low_water_mark() && timeout(Direction::kIn) == kNever && timeout(Direction::kOut) == kNever))
    return true;
  has_had_options = true;
  return false;
}

bool Descriptor::ask_for_low_water_mark() {
  const uint32_t epoch = options_epoch.load(std::memory_order_relaxed);
  if (use([](int fd) { return socket_option<int>(fd, SO_RCVLOWAT); }) > 1) return true;
  no_low_water_at_.store(epoch, std::memory_order_relaxed);
  return false;
}

bool Descriptor::confirm() {
  const int fd = number_;
  if (fd < 0) return true;
  const struct stat64 status = status_of(fd);
  const uint64_t inode = inode_in(status);
  const uint64_t known = inode_.exchange(inode);
  const bool is_same = inode != 0 && (known == inode || (known == 0 && is_exclusive()));
  if (!is_same) {
    share();
    kind = inode != 0 ? kind_of(fd, status.st_mode) : Kind::kOther;
    is_listener = false;
    kept_error_ = 0;
    no_low_water_at_ = 0;
  }
  // An inode does not tell a pipe's ends apart, nor one event file from another.
  if (!is_same || !is_socket(kind)) channel.invalidate_registration();
  return is_same;
}

void Descriptor::revalidate() {
  const uint32_t raised = validity_epoch;
  if (inode() == 0) share();
  confirm();
  validated_at_ = raised & ~1U;
}

void DescriptorRef::recycle(Descriptor& descriptor) {
  if (PrivateFd* duplicate = descriptor.duplicate_.exchange(nullptr)) destroy(duplicate);
  if (descriptor.deferred.peeked.load(std::memory_order_relaxed))
    destroy(descriptor.deferred.peeked.exchange(nullptr));
  const Guard guard(state.lock);
  descriptor.next_free_ = std::exchange(state.free, &descriptor);
}

bool DescriptorTable::start() {
  new (&state) TableState;
  leaves = static_cast<Leaves*>(map_pages(sizeof(Leaves)));
  return leaves != nullptr;
}

long DescriptorTable::retry_without_nesting(const Call& call, Poller& poller) {
  const Guard guard(state.nesting_lock);
  for (unsigned fd = 0; state.may_nest && fd < end(); ++fd) {
    const DescriptorRef file = find(fd);
    if (!file || file->kind != Kind::kEventFile || !is_epoll_set(fd, poller)) continue;
    poller.unwatch(file->channel, fd);
    file->channel.notify(EPOLLERR, nullptr);
  }
  const long result = call.make();
  if (result == 0) state.may_nest = false;
  return result;
}

void DescriptorTable::forbid_nesting() { state.may_nest = false; }

bool may_report_once(int fd) {
  const mode_t mode = status_of(fd).st_mode;
  return !S_ISSOCK(mode) && kind_of(fd, mode) == Kind::kOther && !is_terminal(fd, mode);
}

unsigned DescriptorTable::end() { return state.end; }

Lock& DescriptorTable::accept_lock(const Descriptor& listener) {
  return state.accept_locks[listener.inode() % std::size(state.accept_locks)];
}

DescriptorTable::Slot* DescriptorTable::find_high_slot(int fd) {
  Slot* leaf = fd < 0 ? nullptr : leaves->others[fd / kLeafSlots].load(std::memory_order_acquire);
  return leaf ? &leaf[fd % kLeafSlots] : nullptr;
}

DescriptorTable::Slot* DescriptorTable::make_slot(int fd) {
  if (fd >= 0 && !find_slot(fd)) {
    const Guard guard(state.lock);
    auto& leaf = leaves->others[fd / kLeafSlots];
    if (!leaf) leaf = static_cast<Slot*>(map_pages(kLeafSlots * sizeof(Slot)));
  }
  return find_slot(fd);
}

Descriptor* DescriptorTable::make(int fd, Kind kind) {
  constexpr auto kRelaxed = std::memory_order_relaxed;
  Descriptor* descriptor = nullptr;
  {
    const Guard guard(state.lock);
    descriptor = state.free;
    if (descriptor) state.free = descriptor->next_free_;
  }
  if (!descriptor) descriptor = create<Descriptor>();
  if (!descriptor) return nullptr;
  extend_table_to(fd);
  descriptor->channel.reset();
  descriptor->deferred.reset();
  descriptor->kind = kind;
  descriptor->is_listener.store(false, kRelaxed);
  descriptor->is_terminal = false;
  descriptor->races_won.store(0, kRelaxed);
  descriptor->has_had_options.store(false, kRelaxed);
  descriptor->number_.store(fd, kRelaxed);
  descriptor->exclusive_at_.store(0, kRelaxed);
  descriptor->inode_.store(0, kRelaxed);
  descriptor->kept_error_.store(0, kRelaxed);
  descriptor->no_low_water_at_.store(0, kRelaxed);
  descriptor->validated_at_.store(Descriptor::validity_epoch.load(kRelaxed) & ~1U, kRelaxed);
  descriptor->forget_timeouts();
  descriptor->note_drained(descriptor->channel.edges() - 1);
  descriptor->references_.store(1, std::memory_order_release);
  return descriptor;
}

DescriptorRef DescriptorTable::learn_from_kernel(int fd) {
  for (;;) {
    if (DescriptorRef known = find(fd)) {
      if (known->needs_revalidation()) known->revalidate();
      return known;
    }
    if (PrivateFd::is_private(fd) || !make_slot(fd)) return {};
    const uintptr_t stamp = stamp_of(fd);
    if (held_in(stamp)) continue;
    const struct stat64 status = status_of(fd);
    if (inode_in(status) == 0 || !learn_from_status(fd, stamp, status)) return {};
  }
}

uintptr_t DescriptorTable::stamp_of(int fd) {
  const Slot* slot = find_slot(fd);
  return slot ? slot->load() : 0;
}

bool DescriptorTable::learn_from_status(int fd, uintptr_t stamp, const struct stat64& status) {
  Slot* slot = find_slot(fd);
  if (!slot || held_in(stamp)) return true;
  Descriptor* descriptor = make(fd, kind_of(fd, status.st_mode));
  if (!descriptor) return false;
  descriptor->inode_ = inode_in(status);
  descriptor->is_terminal = is_terminal(fd, status.st_mode);
  if (!slot->compare_exchange_strong(stamp, reinterpret_cast<uintptr_t>(descriptor))) {
    const DescriptorRef unwanted(descriptor);
  }
  return true;
}

void DescriptorTable::add(int fd, Kind kind, bool nonblocking) {
  Slot* slot = make_slot(fd);
  if (!slot) return;
  Descriptor* descriptor = make(fd, kind);
  if (descriptor) {
    descriptor->nonblocking_.store(nonblocking, std::memory_order_relaxed);
    descriptor->exclusive_at_.store(Descriptor::sharing_epoch, std::memory_order_relaxed);
    if (Descriptor::validity_epoch.load(std::memory_order_relaxed) != 0)
      descriptor->inode_ = inode_in(status_of(fd));
  }
  const DescriptorRef stale(held_in(slot->exchange(reinterpret_cast<uintptr_t>(descriptor))));
  // The number was closed unseen. Calls that still wait on the old file must not retry on this one.
  if (stale && stale->references_ > 1) {
    stale->number_ = -1;
    stale->channel.notify(EPOLLERR, nullptr);
  }
}

void DescriptorTable::before_close(int fd, Poller& poller) {
  Slot* slot = find_slot(fd);
  if (!slot) return;
  const DescriptorRef descriptor(held_in(slot->exchange(stamps += 2)));
  if (!descriptor) return;
  if (descriptor->references_ == 1) {
    push_held(*descriptor);
    if (!descriptor->is_exclusive()) poller.unwatch(descriptor->channel, fd);
    return;
  }
  // Closing a duplicate of a file would drop the process's record locks on it.
  auto* duplicate = descriptor->kind == Kind::kOther ? nullptr : create<PrivateFd>();
  long error = duplicate ? duplicate->duplicate(fd) : -ENOMEM;
  if (error == -ENOSYS && state.duplicate_elsewhere) error = (*state.duplicate_elsewhere)(*duplicate, fd);
  descriptor->duplicate_ = duplicate;
  descriptor->number_ = -1;
  push_held(*descriptor);
  // A call that has read the old number must reach the kernel first. One that lasts is already there.
  const Deadline deadline = Deadline::after(200 * kMillisecond);
  while (descriptor->calls_in_progress_ != 0 && deadline.remaining() != 0) raw::call(SYS_sched_yield);
  if (error != 0 && descriptor->kind != Kind::kOther) descriptor->channel.notify(EPOLLERR, nullptr);
}

void DescriptorTable::duplicate_when_refused(Duplicator* elsewhere) { state.duplicate_elsewhere = elsewhere; }

void DescriptorTable::after_close(int fd) {
  Slot* slot = find_slot(fd);
  if (!slot) return;
  // Another thread may have learnt of the old file in between. A socket made since is left alone.
  const DescriptorRef learnt = find(fd);
  if (learnt && learnt->exclusive_at_ != 0) return;
  const bool is_in_use = learnt && learnt->references_ > 2;
  struct stat64 status {};
  if (is_in_use) status = status_of(fd);
  if (inode_in(status) != 0) {
    // Or it has learnt of the next file with this number, so its record must stay the only one.
    learnt->kind = kind_of(fd, status.st_mode);
    learnt->inode_ = inode_in(status);
    learnt->channel.reset();
  } else {
    uintptr_t value = slot->load();
    if (held_in(value) != learnt.descriptor_ || !slot->compare_exchange_strong(value, stamps += 2)) return;
    const DescriptorRef stale(held_in(value));
  }
  if (is_in_use) learnt->channel.notify(EPOLLERR, nullptr);
}

}  // namespace coshim::io
