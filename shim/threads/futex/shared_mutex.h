// Robust and priority-inheritance mutexes that other processes share. The kernel reads the owner's id
// from such a mutex, to recover it or to boost the owner, so an invented id will not do. A thread that
// locks one gets a kernel thread of its own, and goes by that thread's id for the length of each call.
// Only for so long, since other locks that it holds record the id that it had.
#pragma once

#include <pthread.h>

#include <atomic>

#include "shim/threads/scheduler/thread.h"

namespace coshim::threads {

// Not a call of Linux's: gives the id that the caller should use for the mutex in argument 0.
inline constexpr long kSysIdForMutex = 0x3fffffff;
long sys_id_for_mutex(Thread& self, const Call& call);

// The bits of a mutex's kind that mark one whose owner the kernel may look up. 0 until the runtime starts.
inline constinit int owner_tracking_kinds = 0;
void learn_mutex_kinds();

// From the thread pointer to the word in which glibc has the kernel store a new thread's id.
inline constinit std::atomic<intptr_t> id_offset = 0;

// That word, for the calling thread.
inline std::atomic<pid_t>& id_in_libc() {
  return *reinterpret_cast<std::atomic<pid_t>*>(static_cast<char*>(arch::thread_pointer()) + id_offset);
}

class KernelIdScope {
 public:
  KernelIdScope(pthread_mutex_t* mutex, bool is_held);
  KernelIdScope(const KernelIdScope&) = delete;
  ~KernelIdScope();

 private:
  pid_t usual_id_ = 0;  // 0 if it still goes by that
  _pthread_cleanup_buffer cleanup_;
};

}  // namespace coshim::threads
