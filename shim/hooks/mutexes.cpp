// Hooks on the calls that record or check a mutex's owner. See shared_mutex.h.
#include "shim/hooks/next.h"
#include "shim/threads/futex/shared_mutex.h"

namespace coshim::hooks {
namespace {

template <class Function, class... Arguments>
[[gnu::noinline]] int call_with_kernel_id(Function* function, pthread_mutex_t* mutex, bool is_held,
                                          Arguments... arguments) {
  const threads::KernelIdScope scope(mutex, is_held);
  return function(arguments...);
}

template <class... Arguments>
int forward(Next& next, const char* name, pthread_mutex_t* mutex, bool is_held, Arguments... arguments) {
  auto* function = next.get<int(Arguments...)>(name);
  if (mutex->__data.__kind & threads::owner_tracking_kinds) [[unlikely]] {
    return call_with_kernel_id(function, mutex, is_held, arguments...);
  }
  return function(arguments...);
}

}  // namespace

#define COSHIM_FORWARD(is_held, ...) \
  static constinit Next next;        \
  return forward(next, __func__, mutex, is_held, __VA_ARGS__)

COSHIM_EXPORT int pthread_mutex_lock(pthread_mutex_t* mutex) noexcept { COSHIM_FORWARD(false, mutex); }
COSHIM_EXPORT int pthread_mutex_trylock(pthread_mutex_t* mutex) noexcept { COSHIM_FORWARD(false, mutex); }
COSHIM_EXPORT int pthread_mutex_unlock(pthread_mutex_t* mutex) noexcept { COSHIM_FORWARD(true, mutex); }

COSHIM_EXPORT int pthread_mutex_timedlock(pthread_mutex_t* mutex, const timespec* time) noexcept {
  COSHIM_FORWARD(false, mutex, time);
}

COSHIM_EXPORT int pthread_mutex_clocklock(pthread_mutex_t* mutex, clockid_t clock,
                                          const timespec* time) noexcept {
  COSHIM_FORWARD(false, mutex, clock, time);
}

COSHIM_EXPORT int pthread_cond_wait(pthread_cond_t* condition, pthread_mutex_t* mutex) {
  COSHIM_FORWARD(true, condition, mutex);
}

COSHIM_EXPORT int pthread_cond_timedwait(pthread_cond_t* condition, pthread_mutex_t* mutex,
                                         const timespec* time) {
  COSHIM_FORWARD(true, condition, mutex, time);
}

COSHIM_EXPORT int pthread_cond_clockwait(pthread_cond_t* condition, pthread_mutex_t* mutex, clockid_t clock,
                                         const timespec* time) {
  COSHIM_FORWARD(true, condition, mutex, clock, time);
}

}  // namespace coshim::hooks
