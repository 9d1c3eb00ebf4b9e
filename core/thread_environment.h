// An environment of one loop that belongs to one thread: it starts at first use and ends with the thread.
#pragma once

#include <pthread.h>

#include "core/environment.h"
#include "core/loop.h"
#include "core/memory.h"

namespace coshim {

class ThreadEnvironment {
 public:
  ThreadEnvironment() { loop.acquire_slot(); }
  ~ThreadEnvironment() { environment.wait_for_wakers(); }

  // Needed before a coroutine parks or the loop runs, so a thread that only switches has no descriptors.
  // Returns 0 or -errno.
  long open() {
    const long error = is_open_ ? 0 : environment.open();
    is_open_ = error == 0;
    return error;
  }
  // For a forked child, in which the descriptors have been closed.
  void note_closed() { is_open_ = false; }

  Environment environment;
  Loop loop{environment};

 private:
  bool is_open_ = false;
};

// The calling thread's T, which is a ThreadEnvironment or extends one.
template <class T>
class PerThread {
 public:
  static T* peek() { return instance_; }
  // Null when memory has run out.
  static T* get() { return instance_ ? instance_ : start(); }

 private:
  [[gnu::noinline]] static T* start() {
    pthread_once(&once_, [] { has_key_ = pthread_key_create(&key_, end) == 0; });
    instance_ = has_key_ ? create<T>() : nullptr;
    if (instance_ && pthread_setspecific(key_, instance_) != 0) end(instance_);
    return instance_;
  }

  static void end(void* instance) {
    destroy(static_cast<T*>(instance));
    instance_ = nullptr;
  }

  static inline constinit thread_local T* instance_ [[gnu::tls_model("initial-exec")]] = nullptr;
  static inline pthread_once_t once_ = PTHREAD_ONCE_INIT;
  static inline pthread_key_t key_;
  static inline bool has_key_ = false;
};

}  // namespace coshim
