// Environment variables of which each coroutine has its own value, as a CGI handler needs.
#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <cstring>
#include <span>

#include "shim/co/home.h"
#include "shim/hooks/next.h"

using namespace coshim;
using namespace coshim::co;

namespace {

// Written once, before `is_listed` is set.
constinit std::span<char*> names;  // sorted
pthread_key_t values_key;          // of an array with a value or null for each name
constinit std::atomic<bool> is_claimed = false, is_listed = false;
constinit hooks::Next next_getenv, next_setenv, next_unsetenv;

bool precedes(const char* one, const char* other) { return std::strcmp(one, other) < 0; }

void free_strings(void* strings) {
  for (char* string : std::span(static_cast<char**>(strings), names.size())) std::free(string);
  std::free(strings);
}

bool copy_names(std::span<const char* const> given) {
  auto** copies = static_cast<char**>(std::calloc(given.size() + 1, sizeof(char*)));
  if (!copies) return false;
  size_t count = 0;
  for (const char* name : given) {
    if (name && *name && !std::strchr(name, '=')) copies[count++] = strdup(name);
  }
  names = {copies, count};
  if (std::ranges::count(names, nullptr) != 0 || create_owning_key(&values_key, free_strings) != 0) {
    free_strings(copies);
    return false;
  }
  std::ranges::sort(names, precedes);
  return true;
}

// Its place in the list, or -1 if the caller shares this variable with the process.
ptrdiff_t place_of(const char* name) {
  if (!is_listed || !co_is_enable_sys_hook() || !name) return -1;
  const auto found = std::ranges::lower_bound(names, name, precedes);
  return found != names.end() && !precedes(name, *found) ? found - names.begin() : -1;
}

char** own_values() { return static_cast<char**>(co_getspecific(values_key)); }

int set_own(size_t place, const char* value, bool overwrites) {
  char** values = own_values();
  if (!values) {
    values = static_cast<char**>(std::calloc(names.size(), sizeof(char*)));
    if (!values || co_setspecific(values_key, values) != 0) {
      std::free(values);
      return fail(ENOMEM);
    }
  }
  if (values[place] && !overwrites) return 0;
  char* copy = value ? strdup(value) : nullptr;
  if (value && !copy) return fail(ENOMEM);
  std::free(std::exchange(values[place], copy));
  return 0;
}

[[gnu::constructor]] void look_up_next() {
  next_getenv.get<void>("getenv");
  next_setenv.get<void>("setenv");
  next_unsetenv.get<void>("unsetenv");
}

}  // namespace

void co_set_env_list(const char* const list[], size_t count) {
  if (!list && count != 0) {
    refuse(EINVAL, __func__, "the list is null");
  } else if (is_claimed.exchange(true)) {
    refuse(EBUSY, __func__, "the list has been set already");
  } else if (copy_names({list, count})) {
    is_listed = true;
  } else {
    is_claimed = false;
    refuse(ENOMEM, __func__, "no memory or no key is left");
  }
}

COSHIM_EXPORT char* getenv(const char* name) noexcept {
  const ptrdiff_t place = place_of(name);
  if (place < 0) return next_getenv.get<char*(const char*)>(__func__)(name);
  return own_values() ? own_values()[place] : nullptr;
}

COSHIM_EXPORT int setenv(const char* name, const char* value, int overwrites) noexcept {
  const ptrdiff_t place = place_of(name);
  if (place < 0)
    return next_setenv.get<int(const char*, const char*, int)>(__func__)(name, value, overwrites);
  return set_own(place, value, overwrites != 0);
}

COSHIM_EXPORT int unsetenv(const char* name) noexcept {
  const ptrdiff_t place = place_of(name);
  if (place < 0) return next_unsetenv.get<int(const char*)>(__func__)(name);
  return own_values() ? set_own(place, nullptr, true) : 0;
}
