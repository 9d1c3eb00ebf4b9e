// What the runtime knows of each of the program's descriptors. A record has no lock, and four states:
//
//   free   -> open     by add or learn. The table holds one reference, and each call in progress another
//   open   -> closed   by before_close, if calls are in progress: number_ is -1, and they use duplicate_
//   open   -> stale    by add, if the number was closed unseen: number_ is -1, and the calls fail
//   any    -> free     with the last reference. The memory stays a Descriptor's, so find can race with this
//
// Its other fields cache the kernel's answers. Raising a process-wide epoch voids a kind of them in every
// record at once, since a record trusts them only while its own copy of that epoch is current:
//
//   epoch            copy               covers                          raised by
//   sharing_epoch    exclusive_at_      O_NONBLOCK, timeouts, drained   fork
//   options_epoch    no_low_water_at_   having no SO_RCVLOWAT           setsockopt that others may share
//   validity_epoch   validated_at_      which file the number names     io_uring; once odd, never current
//
// The last two are renewed by asking the kernel. A record that has been shared is never exclusive again.
#pragma once

#include <sys/stat.h>

#include <atomic>
#include <cstdint>
#include <utility>

#include "core/channel.h"
#include "core/clock.h"
#include "core/poller.h"
#include "core/private_fd.h"
#include "shim/io/deferred.h"
#include "shim/syscalls/call.h"

namespace coshim::io {

enum class Kind : uint8_t {
  kOther,      // files, terminals and unfamiliar sockets: the kernel serves these
  kEventFile,  // eventfd, timerfd, signalfd, inotify, epoll
  kPipe,
  kDatagram,
  kUnixStream,
  kTcp,
};

inline bool is_socket(Kind kind) { return kind >= Kind::kDatagram; }
inline bool is_stream(Kind kind) { return kind >= Kind::kUnixStream; }
Kind socket_kind(int domain, int type, int protocol);
// Whether the file may report an event to one poll only, as some under /proc and /sys do. Polling an epoll
// set polls its members, so a set that holds one must stay out of the poller's.
bool may_report_once(int fd);

enum class Direction : uint8_t { kIn, kOut };

class Descriptor {
 public:
  // Whether this is the open file's only descriptor anywhere. If so, every change to its flags and
  // options passes through here and can be remembered; otherwise the kernel is asked each time.
  bool is_exclusive() const { return exclusive_at_.load(std::memory_order_relaxed) == sharing_epoch.load(); }
  // Whether nothing but a fork has shared it.
  bool is_at_most_inherited() const { return exclusive_at_.load() != 0; }
  static uint32_t forks() { return sharing_epoch; }
  void share() { exclusive_at_ = 0; }
  // For fork. A mode that defers work calls the one in catch_up.h.
  static void share_all() { ++sharing_epoch; }

  bool is_nonblocking() {
    return is_exclusive() ? nonblocking_.load(std::memory_order_relaxed) : ask_if_nonblocking();
  }
  void note_nonblocking(bool nonblocking) {
    nonblocking_ = nonblocking;
    note_change();
  }
  Nanoseconds timeout(Direction direction) {
    const Nanoseconds span = timeouts_[static_cast<int>(direction)].load(std::memory_order_relaxed);
    return span != kUnknown && is_exclusive() ? span : ask_for_timeout(direction);
  }
  void forget_timeouts();
  // SO_RCVLOWAT, with which a read that does not wait returns too little.
  bool has_low_water_mark() {
    return no_low_water_at_.load(std::memory_order_relaxed) !=
               options_epoch.load(std::memory_order_relaxed) &&
           ask_for_low_water_mark();
  }
  // For a socket that is known to have neither timeouts nor a low-water mark.
  void note_default_options();
  // For a listener: whether that goes for the sockets that it accepts. It asks the kernel only after a
  // change.
  bool passes_on_default_options();
  // For a change that other descriptors of the socket, or sockets accepted from it, may be affected by.
  static void note_option_change() { ++options_epoch; }

  // A read came up short, or failed, when the channel's count was `edges`.
  void note_drained(uint32_t edges) { drained_at_.store(edges, std::memory_order_relaxed); }
  // Whether a read is known to find nothing that the poller will not report.
  bool is_drained(uint32_t edges) const { return seems_drained(edges) && is_exclusive(); }
  // The same, unless the socket has been changed through another descriptor.
  bool seems_drained(uint32_t edges) const {
    return drained_at_.load(std::memory_order_relaxed) == edges && kind == Kind::kTcp &&
           !channel.is_irregular();
  }

  // Whether a poll that began at `time`, with the socket drained, may answer POLLIN without asking.
  bool became_readable_after(Nanoseconds time) const {
    return channel.was_readable_after(time) && !channel.is_irregular() && is_exclusive();
  }
  // For one who has a reference: whether no other descriptor and no other call has the open file.
  bool is_callers_alone() const {
    return references_ == 2 && is_open() && is_exclusive() && !needs_revalidation();
  }
  // False once the program has closed it.
  bool is_open() const { return number_ >= 0; }

  // Makes call(number) on this open file, even if the program has closed the number meanwhile.
  template <class Function>
  [[gnu::always_inline]] long use(Function call) {
    ++calls_in_progress_;
    const PrivateFd* duplicate = duplicate_.load();
    const long result = call(duplicate ? duplicate->number() : number_.load());
    --calls_in_progress_;
    return result;
  }

  long watch(Poller& poller, uint32_t events) {
    if (poller.is_watching(channel, events)) [[likely]]
      return 0;
    if (kind == Kind::kEventFile) return watch_event_file(poller, events);
    return use([&](int fd) { return poller.watch(channel, fd, events); });
  }

  // Linux returns a partial count and keeps the error for the next call. If it comes just as we retry, we
  // take it from the socket, so it waits here instead.
  void keep_error(long error) { kept_error_ = static_cast<int16_t>(error); }
  long take_error() { return kept_error_.load(std::memory_order_relaxed) ? kept_error_.exchange(0) : 0; }

  // For a mode that does not see every close: checks that the number still names the same file. If not,
  // this becomes the record of the one that it does name, and the answer is false.
  bool confirm();
  // For io_uring, which can close any descriptor unseen: has each record confirmed before its next use, or
  // before every use.
  static void invalidate_all() { validity_epoch += 2; }
  static void invalidate_always() { validity_epoch |= 1; }
  // As of the last confirm.
  uint64_t inode() const { return inode_.load(std::memory_order_relaxed); }

  Channel channel;
  Deferred deferred;
  Kind kind = Kind::kOther;
  bool is_terminal = false;
  std::atomic<bool> has_had_options = false;  // a timeout or a low-water mark
  // For a listener: how many edges in a row brought a client that no other process took first. A hint.
  std::atomic<uint8_t> races_won = 0;
  std::atomic<bool> is_listener = false;  // has been seen to listen
  // How many calls in a row have come soon after the one before, for presume_if_busy.
  std::atomic<uint8_t> brief_calls = 0;
  std::atomic<uint8_t> changes = 0;  // to its flags and timeouts
  std::atomic<Nanoseconds> last_call = 0;

 private:
  friend class DescriptorRef;
  friend class DescriptorTable;
  static constexpr Nanoseconds kUnknown = -1;
  static inline constinit std::atomic<uint32_t> sharing_epoch = 1;
  static inline constinit std::atomic<uint32_t> options_epoch = 1;
  static inline constinit std::atomic<uint32_t> validity_epoch = 0;

  bool needs_revalidation() const {
    return validated_at_.load(std::memory_order_relaxed) != validity_epoch.load(std::memory_order_relaxed);
  }
  void revalidate();
  void note_change() {
    brief_calls.store(0, std::memory_order_relaxed);
    changes.store(changes.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
  }

  [[gnu::cold]] long watch_event_file(Poller& poller, uint32_t events);
  [[gnu::cold]] bool ask_if_nonblocking();
  [[gnu::cold]] Nanoseconds ask_for_timeout(Direction direction);
  [[gnu::cold]] bool ask_for_low_water_mark();

  std::atomic<bool> nonblocking_ = false;
  std::atomic<int16_t> kept_error_ = 0;
  std::atomic<int> number_ = -1;
  std::atomic<uint32_t> references_ = 0;
  std::atomic<uint32_t> calls_in_progress_ = 0;
  std::atomic<uint32_t> exclusive_at_ = 0;
  std::atomic<uint32_t> drained_at_ = 0;
  std::atomic<uint32_t> no_low_water_at_ = 0;
  std::atomic<uint32_t> validated_at_ = 0;
  std::atomic<Nanoseconds> timeouts_[2] = {};
  std::atomic<PrivateFd*> duplicate_ = nullptr;
  union {
    std::atomic<uint64_t> inode_ = 0;  // 0 until the kernel has been asked
    Descriptor* next_free_;
  };
};

class DescriptorRef {
 public:
  DescriptorRef() = default;
  DescriptorRef(DescriptorRef&& other) noexcept : descriptor_(std::exchange(other.descriptor_, nullptr)) {}
  DescriptorRef& operator=(DescriptorRef&& other) noexcept {
    std::swap(descriptor_, other.descriptor_);
    return *this;
  }
  ~DescriptorRef() {
    if (descriptor_ && --descriptor_->references_ == 0) [[unlikely]]
      recycle(*descriptor_);
  }

  explicit operator bool() const { return descriptor_ != nullptr; }
  Descriptor* operator->() const { return descriptor_; }
  Descriptor& operator*() const { return *descriptor_; }

 private:
  friend class DescriptorTable;
  explicit DescriptorRef(Descriptor* counted) : descriptor_(counted) {}
  static void recycle(Descriptor& descriptor);

  Descriptor* descriptor_ = nullptr;
};

class DescriptorTable {
 public:
  // Starts empty, also in a forked child. False when memory has run out.
  static bool start();

  // Empty if nothing is known.
  [[gnu::always_inline]] static DescriptorRef find(int fd) {
    const Slot* slot = find_slot(fd);
    while (Descriptor* descriptor = slot ? held_in(slot->load()) : nullptr) {
      uint32_t count = descriptor->references_.load(std::memory_order_relaxed);
      if (count == 0 || !descriptor->references_.compare_exchange_weak(count, count + 1)) [[unlikely]]
        continue;
      DescriptorRef reference(descriptor);
      if (held_in(slot->load()) == descriptor) [[likely]]
        return reference;
    }
    return {};
  }
  // Asks the kernel if nothing is known. Empty if the descriptor is not open, or memory has run out.
  [[gnu::always_inline]] static DescriptorRef learn(int fd) {
    if (DescriptorRef known = find(fd); known && !known->needs_revalidation()) [[likely]]
      return known;
    return learn_from_kernel(fd);
  }
  // These go either side of an fstat that succeeds. False when memory has run out.
  static uintptr_t stamp_of(int fd);
  static bool learn_from_status(int fd, uintptr_t stamp, const struct stat64& status);
  // For a socket that has just been made.
  static void add(int fd, Kind kind, bool nonblocking);

  // These go either side of a call that closes the number. Natively a blocked call keeps its open file,
  // so calls in progress get a private duplicate: a retry by number could read the next client's data.
  static void before_close(int fd, Poller& poller);
  static void after_close(int fd);
  // For a thread whose seccomp filter does not let it make that duplicate.
  using Duplicator = long(PrivateFd& copy, int fd);
  static void duplicate_when_refused(Duplicator* elsewhere);
  // The kernel limits how deep, and by how many paths, epoll sets nest, and the poller's set counts. This
  // takes the program's sets out of it and makes a failed epoll_ctl again. If that helps, they stay out.
  static long retry_without_nesting(const Call& call, Poller& poller);
  // Before any set has been waited for.
  static void forbid_nesting();
  // No number from here up is known.
  static unsigned end();
  static Lock& accept_lock(const Descriptor& listener);

 private:
  // A slot holds a Descriptor's address, or else 0 or an odd stamp. Each close leaves a new stamp, so
  // what was learnt about a number cannot be stored once that number has been closed.
  using Slot = std::atomic<uintptr_t>;
  static constexpr unsigned kLeafSlots = 1 << 16;
  struct Leaves {
    Slot first[kLeafSlots];
    std::atomic<Slot*> others[(1U << 31) / kLeafSlots];
  };

  static Descriptor* held_in(uintptr_t value) {
    return value % 2 == 0 ? reinterpret_cast<Descriptor*>(value) : nullptr;
  }
  static Slot* find_slot(int fd) {
    return static_cast<unsigned>(fd) < kLeafSlots ? &leaves->first[fd] : find_high_slot(fd);
  }
  [[gnu::cold]] static Slot* find_high_slot(int fd);
  static Slot* make_slot(int fd);
  static Descriptor* make(int fd, Kind kind);
  [[gnu::cold]] static DescriptorRef learn_from_kernel(int fd);

  static inline constinit Leaves* leaves = nullptr;
};

}  // namespace coshim::io
