#include "shim/hooks/mutexes.h"

#include "shim/hooks/next.h"
#include "shim/hooks/symbols.h"
#include "shim/threads/futex/shared_mutex.h"

namespace coshim::hooks {
namespace {

constinit Next next_lock, next_trylock, next_unlock, next_timedlock, next_clocklock, next_consistent,
    next_wait, next_timedwait, next_clockwait;

template <Next& next, bool is_held, class... Arguments>
[[gnu::noinline]] int forward_with_care(pthread_mutex_t* mutex, Arguments... arguments) {
  if (!next.known<void>()) look_up_mutex_hooks();
  auto* function = next.known<int(Arguments...)>();
  if (!(mutex->__data.__kind & threads::owner_tracking_kinds)) return function(arguments...);
  const threads::KernelIdScope scope(mutex, is_held);
  return function(arguments...);
}

// Programs lock millions of times a second, so the usual case is a test and a jump.
template <Next& next, bool is_held, class... Arguments>
[[gnu::always_inline]] inline int forward(pthread_mutex_t* mutex, Arguments... arguments) {
  auto* function = next.known<int(Arguments...)>();
  if (function && !(mutex->__data.__kind & threads::owner_tracking_kinds)) [[likely]]
    return function(arguments...);
  return forward_with_care<next, is_held>(mutex, arguments...);
}

struct Function {
  Next& next;
  const char* name;
  const char* version = nullptr;
};

constexpr Function kFunctions[] = {
    {next_lock, "pthread_mutex_lock"},
    {next_trylock, "pthread_mutex_trylock"},
    {next_unlock, "pthread_mutex_unlock"},
    {next_timedlock, "pthread_mutex_timedlock"},
    {next_clocklock, "pthread_mutex_clocklock"},
    {next_consistent, "pthread_mutex_consistent"},
    {next_wait, "pthread_cond_wait", "GLIBC_2.3.2"},
    {next_timedwait, "pthread_cond_timedwait", "GLIBC_2.3.2"},
    {next_clockwait, "pthread_cond_clockwait"},
};

}  // namespace

void look_up_mutex_hooks() {
  for (const auto& [next, name, version] : kFunctions) {
    if (version && !next.known<void>()) next.look_up(name, version);
    next.get<void>(name);
  }
}

void redirect_mutex_symbols() {
  look_up_mutex_hooks();
  Hooked all[std::size(kFunctions)];
  for (size_t i = 0; i < std::size(all); ++i) all[i] = {kFunctions[i].name, kFunctions[i].next.known<void>()};
  redirect_libc_symbols(all);
}

COSHIM_EXPORT int pthread_mutex_lock(pthread_mutex_t* mutex) noexcept {
  return forward<next_lock, false>(mutex, mutex);
}
COSHIM_EXPORT int pthread_mutex_trylock(pthread_mutex_t* mutex) noexcept {
  return forward<next_trylock, false>(mutex, mutex);
}
COSHIM_EXPORT int pthread_mutex_unlock(pthread_mutex_t* mutex) noexcept {
  return forward<next_unlock, true>(mutex, mutex);
}

COSHIM_EXPORT int pthread_mutex_timedlock(pthread_mutex_t* mutex, const timespec* time) noexcept {
  return forward<next_timedlock, false>(mutex, mutex, time);
}

COSHIM_EXPORT int pthread_mutex_clocklock(pthread_mutex_t* mutex, clockid_t clock,
                                          const timespec* time) noexcept {
  return forward<next_clocklock, false>(mutex, mutex, clock, time);
}

COSHIM_EXPORT int pthread_mutex_consistent(pthread_mutex_t* mutex) noexcept {
  return forward<next_consistent, true>(mutex, mutex);
}

COSHIM_EXPORT int pthread_cond_wait(pthread_cond_t* condition, pthread_mutex_t* mutex) {
  return forward<next_wait, true>(mutex, condition, mutex);
}

COSHIM_EXPORT int pthread_cond_timedwait(pthread_cond_t* condition, pthread_mutex_t* mutex,
                                         const timespec* time) {
  return forward<next_timedwait, true>(mutex, condition, mutex, time);
}

COSHIM_EXPORT int pthread_cond_clockwait(pthread_cond_t* condition, pthread_mutex_t* mutex, clockid_t clock,
                                         const timespec* time) {
  return forward<next_clockwait, true>(mutex, condition, mutex, clock, time);
}

}  // namespace coshim::hooks
