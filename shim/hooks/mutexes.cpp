#include "shim/hooks/mutexes.h"

#include "shim/hooks/next.h"
#include "shim/threads/futex/shared_mutex.h"

namespace coshim::hooks {
namespace {

constinit Next next_lock, next_trylock, next_unlock, next_timedlock, next_clocklock, next_wait,
    next_timedwait, next_clockwait;

template <class Function, class... Arguments>
[[gnu::noinline]] int call_with_kernel_id(Function* function, pthread_mutex_t* mutex, bool is_held,
                                          Arguments... arguments) {
  const threads::KernelIdScope scope(mutex, is_held);
  return function(arguments...);
}

template <class... Arguments>
int forward(Next& next, const char* name, pthread_mutex_t* mutex, bool is_held, Arguments... arguments) {
  if (!next.is_known()) [[unlikely]]
    look_up_mutex_hooks();
  auto* function = next.get<int(Arguments...)>(name);
  if (mutex->__data.__kind & threads::owner_tracking_kinds) [[unlikely]] {
    return call_with_kernel_id(function, mutex, is_held, arguments...);
  }
  return function(arguments...);
}

}  // namespace

void look_up_mutex_hooks() {
  next_lock.get<void>("pthread_mutex_lock");
  next_trylock.get<void>("pthread_mutex_trylock");
  next_unlock.get<void>("pthread_mutex_unlock");
  next_timedlock.get<void>("pthread_mutex_timedlock");
  next_clocklock.get<void>("pthread_mutex_clocklock");
  next_wait.look_up("pthread_cond_wait", "GLIBC_2.3.2");
  next_timedwait.look_up("pthread_cond_timedwait", "GLIBC_2.3.2");
  next_clockwait.get<void>("pthread_cond_clockwait");
}

COSHIM_EXPORT int pthread_mutex_lock(pthread_mutex_t* mutex) noexcept {
  return forward(next_lock, __func__, mutex, false, mutex);
}
COSHIM_EXPORT int pthread_mutex_trylock(pthread_mutex_t* mutex) noexcept {
  return forward(next_trylock, __func__, mutex, false, mutex);
}
COSHIM_EXPORT int pthread_mutex_unlock(pthread_mutex_t* mutex) noexcept {
  return forward(next_unlock, __func__, mutex, true, mutex);
}

COSHIM_EXPORT int pthread_mutex_timedlock(pthread_mutex_t* mutex, const timespec* time) noexcept {
  return forward(next_timedlock, __func__, mutex, false, mutex, time);
}

COSHIM_EXPORT int pthread_mutex_clocklock(pthread_mutex_t* mutex, clockid_t clock,
                                          const timespec* time) noexcept {
  return forward(next_clocklock, __func__, mutex, false, mutex, clock, time);
}

COSHIM_EXPORT int pthread_cond_wait(pthread_cond_t* condition, pthread_mutex_t* mutex) {
  return forward(next_wait, __func__, mutex, true, condition, mutex);
}

COSHIM_EXPORT int pthread_cond_timedwait(pthread_cond_t* condition, pthread_mutex_t* mutex,
                                         const timespec* time) {
  return forward(next_timedwait, __func__, mutex, true, condition, mutex, time);
}

COSHIM_EXPORT int pthread_cond_clockwait(pthread_cond_t* condition, pthread_mutex_t* mutex, clockid_t clock,
                                         const timespec* time) {
  return forward(next_clockwait, __func__, mutex, true, condition, mutex, clock, time);
}

}  // namespace coshim::hooks
