// A descriptor of the runtime's own, in a table that belongs to the program. It is close-on-exec, has a
// number that the program is unlikely to want, and can step aside when the program wants it after all.
#pragma once

#include <atomic>

#include "core/list.h"
#include "core/lock.h"

namespace coshim {

class PrivateFd {
 public:
  PrivateFd() = default;
  PrivateFd(const PrivateFd&) = delete;
  ~PrivateFd() { close(); }

  // Takes over the result of a call that opens a descriptor. Returns 0 or -errno.
  long adopt(long opened);
  // Holds a duplicate of the program's descriptor. Returns 0 or -errno.
  long duplicate(int fd);
  void close();

  int number() const { return number_.load(std::memory_order_acquire); }

  // Makes call(number), again if it failed because the number changed meanwhile.
  // The call must be harmless on any other kind of descriptor: never a read or a write.
  template <class Call>
  long use(Call call) const {
    for (;;) {
      const int fd = number();
      const long result = call(fd);
      if (result >= 0 || fd == number()) return result;
    }
  }

  // The lowest private descriptor that is at least `from`, or -1.
  static int first_from(unsigned from);
  static bool is_private(int fd) {
    return fd >= lowest_.load(std::memory_order_relaxed) && count_like(fd) != 0 && first_from(fd) == fd;
  }
  // Moves the private descriptor with this number, if there is one. The number stays open, for the
  // caller's dup2 to replace. Returns 1 if it moved, 0 if there was none, or -errno.
  static long step_aside(int fd);

  // RLIMIT_NOFILE is raised for a moment to get a number beyond it. Whoever holds this does not see that.
  static Lock& limit_lock();

  // Held across fork, so that the child finds a whole list. It closes them all.
  static void lock_for_fork();
  static void unlock_after_fork(bool in_child);

  Link<PrivateFd> link;

 private:
  // How many private numbers have the same low bits, which spares nearly all others the lock.
  static std::atomic<uint32_t>& count_like(int fd);
  // Needs the lock. Returns the old one.
  int set_number(int fd);

  static std::atomic<int> lowest_;
  std::atomic<int> number_ = -1;
};

}  // namespace coshim
