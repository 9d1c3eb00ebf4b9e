// The calls that make, switch and release coroutines, and their own values.
#include <algorithm>
#include <atomic>
#include <bit>
#include <climits>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>

#include "core/message.h"
#include "shim/co/home.h"

using namespace coshim;
using namespace coshim::co;

namespace {

constinit std::atomic<void (*)(void*)> destructors[PTHREAD_KEYS_MAX];  // of the keys that own their values

bool may_drop(const Routine* routine, const char* call) {
  return may_control(routine, call) && (!routine->joiner || !refuse(EBUSY, call, "it is being joined"));
}

[[gnu::noinline]] void resume_unusually(Routine* co) {
  if (!may_control(co, "co_resume")) return;
  if (co->state == State::kWaiting) return Homes::peek()->resume_early(*co);
  refuse(EINVAL, "co_resume", "the coroutine has finished");
}

}  // namespace

int co_create(stCoRoutine_t** co, const stCoRoutineAttr_t* attributes, pfn_co_routine_t function,
              void* argument) {
  if (co) *co = nullptr;
  if (!co || !function) return refuse(EINVAL, __func__, "the function or the place for the handle is null");
  Home* home = Homes::get();
  if (!home) return fail(ENOMEM);
  *co = home->make(attributes, function, argument);
  return *co ? 0 : -1;
}

void co_resume(stCoRoutine_t* co) {
  Home* home = Homes::peek();
  if (!co || !home || !home->owns(*co) || co->state != State::kSuspended) [[unlikely]]
    return resume_unusually(co);
  home->resume(*co);
}

void co_yield_ct() {
  Routine* self = running();
  if (!self) [[unlikely]] {
    refuse(EPERM, __func__, "the main coroutine has nobody to yield to");
    return;
  }
  self->state = State::kSuspended;
  self->suspend();
}

stCoRoutine_t* co_self() {
  const Home* home = Homes::get();
  return home ? home->current : nullptr;
}

void co_release(stCoRoutine_t* co) {
  if (!co) return;
  if (co->state == State::kOrphaned) return destroy(co);
  if (may_drop(co, __func__)) Homes::peek()->release(*co);
}

void co_reset(stCoRoutine_t* co) {
  if (!may_drop(co, __func__)) return;
  Homes::peek()->abandon(*co);
  if (!co->rewind()) refuse(ENOMEM, __func__, "no memory is left");
}

void* co_getspecific(pthread_key_t key) {
  const Routine* self = running();
  if (!self) return pthread_getspecific(key);
  return key < self->specific_count ? self->specifics[key] : nullptr;
}

int co_setspecific(pthread_key_t key, const void* value) {
  Routine* self = running();
  if (!self) return pthread_setspecific(key, value);
  if (key >= PTHREAD_KEYS_MAX) return EINVAL;
  if (key >= self->specific_count) {
    const size_t count = std::bit_ceil(key + 1);
    auto** larger = static_cast<void**>(allocate(count * sizeof(void*)));
    if (!larger) return ENOMEM;
    std::fill(std::copy_n(self->specifics, self->specific_count, larger), larger + count, nullptr);
    release(self->specifics, self->specific_count * sizeof(void*));
    self->specifics = larger;
    self->specific_count = count;
  }
  self->specifics[key] = const_cast<void*>(value);
  return 0;
}

int co::create_owning_key(pthread_key_t* key, void (*destructor)(void*)) {
  const int error = pthread_key_create(key, destructor);
  if (error == 0) destructors[*key] = destructor;
  return error;
}

int co_owning_key_create(pthread_key_t* key) { return create_owning_key(key, std::free); }

void stCoRoutine_t::free_specifics() {
  for (size_t key = 0; key < specific_count; ++key) {
    if (const auto destructor = destructors[key].load(); destructor && specifics[key])
      destructor(specifics[key]);
  }
  release(specifics, specific_count * sizeof(void*));
}

void co_log_err(const char* format, ...) {
  char text[sizeof(Line)];
  va_list arguments;
  va_start(arguments, format);
  std::vsnprintf(text, sizeof text, format, arguments);
  va_end(arguments);
  std::string_view line = text;
  if (line.ends_with('\n')) line.remove_suffix(1);
  Line(line).write_to(STDERR_FILENO);
}
