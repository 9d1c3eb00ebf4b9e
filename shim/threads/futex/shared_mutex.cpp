#include "shim/threads/futex/shared_mutex.h"

#include <linux/futex.h>
#include <unistd.h>

#include "shim/status/status.h"
#include "shim/threads/futex/futex.h"
#include "shim/threads/kernel_state/kernel_state.h"

// Cancellation and longjmp run no destructors of ours, but they do run these. glibc exports and no longer
// declares them.
extern "C" void _pthread_cleanup_push(_pthread_cleanup_buffer* buffer, void (*routine)(void*),
                                      void* argument);
extern "C" void _pthread_cleanup_pop(_pthread_cleanup_buffer* buffer, int execute);

namespace coshim::threads {
namespace {

int kind_of(int robustness, int protocol) {
  pthread_mutexattr_t attributes;
  pthread_mutexattr_init(&attributes);
  pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
  pthread_mutexattr_setrobust(&attributes, robustness);
  pthread_mutexattr_setprotocol(&attributes, protocol);
  pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
  pthread_mutex_init(&mutex, &attributes);
  return mutex.__data.__kind;
}

}  // namespace

void learn_mutex_kinds() {
  owner_tracking_kinds = (kind_of(PTHREAD_MUTEX_ROBUST, PTHREAD_PRIO_NONE) |
                          kind_of(PTHREAD_MUTEX_STALLED, PTHREAD_PRIO_INHERIT)) &
                         ~kind_of(PTHREAD_MUTEX_STALLED, PTHREAD_PRIO_NONE);
}

long sys_id_for_mutex(Thread& self, const Call& call) {
  if (!is_shared_memory(call.get<void*>(0))) return self.id;
  if (self.robust_list && self.robust_list_in_kernel == self.robust_list) return self.worker().id();
  const long id = dedicate_alone(self, self.id, kLocksSharedMutex);
  if (id < 0) return self.id;
  raw::call(SYS_set_robust_list, self.robust_list, sizeof(robust_list_head));
  self.robust_list_in_kernel = self.robust_list;
  return id;
}

KernelIdScope::KernelIdScope(pthread_mutex_t* mutex, bool is_held) {
  if (status.mode != Mode::kThreads || id_offset == 0) return;
  const int saved_errno = errno;
  const auto id = static_cast<pid_t>(syscall(kSysIdForMutex, mutex));
  errno = saved_errno;
  if (id < 0 || (is_held && (mutex->__data.__lock & FUTEX_TID_MASK) != id)) return;
  usual_id_ = id_in_libc();
  _pthread_cleanup_push(
      &cleanup_, [](void* usual) { id_in_libc() = *static_cast<pid_t*>(usual); }, &usual_id_);
  id_in_libc() = id;
}

KernelIdScope::~KernelIdScope() {
  if (usual_id_ != 0) _pthread_cleanup_pop(&cleanup_, 1);
}

}  // namespace coshim::threads
