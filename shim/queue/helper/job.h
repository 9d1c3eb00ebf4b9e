// A coroutine of the helper process. All run on one shared stack, so a client costs a few hundred bytes.
#pragma once

#include "core/channel.h"
#include "core/memory.h"
#include "shim/queue/common/link.h"

namespace coshim::queue::helper {

// A socket that a job can wait for. With one loop, no edge can come between a call and the wait after it.
class Socket {
 public:
  explicit Socket(Fd fd) : fd_(std::move(fd)) {}
  ~Socket() { unwatch(); }

  int fd() const { return fd_.get(); }
  Fd release();
  void unwatch();
  // Has the close send a reset, so that half an answer cannot pass for all of it.
  void reset_on_close() const { kernel::set_option(fd(), SO_LINGER, linger{1, 0}); }

 private:
  friend class Job;

  Fd fd_;
  Channel channel_;
  Waiter waiter_;
};

class Job : public Coroutine {
 public:
  // The inspector knows these by their order.
  enum class State : uint8_t { kOther, kHeld, kReady, kDraining };

  explicit Job(Fd fd);
  virtual ~Job();

  // Null when memory has run out.
  template <class T, class... Arguments>
  static T* start(Arguments&&... arguments) {
    T* job = create<T>(std::forward<Arguments>(arguments)...);
    if (!job) return nullptr;
    job->size_ = sizeof(T);
    return job->schedule() ? job : nullptr;
  }
  // For a job whose run has returned.
  void destroy();

  // Returns 0 or -errno.
  static long open_loop();
  [[noreturn]] static void run_loop();

  Socket socket;
  Link<Job> all_link;
  const uint64_t id;
  State state = State::kOther;
  size_t bytes = 0;            // of the request or the reply
  Nanoseconds limit = kNever;  // after `since`, for a held client
  Nanoseconds since = now();   // its last progress

 protected:
  // The job ends when this returns, unless it is a client that has become ready.
  virtual void run() = 0;

  // Waits for an edge, the deadline or a wake. `input` is a second socket, to read from.
  void wait(uint32_t events, Nanoseconds deadline = kNever, Socket* input = nullptr);

 private:
  bool schedule();

  uint32_t size_ = 0;
  bool has_returned_ = false;
};

// Oldest first.
using Jobs = List<Job, &Job::all_link>;
extern constinit Jobs jobs;
extern constinit size_t job_count;

}  // namespace coshim::queue::helper
