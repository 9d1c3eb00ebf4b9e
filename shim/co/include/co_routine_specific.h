/* CO_ROUTINE_SPECIFIC(Type, name) declares `name`, whose -> leads to a zeroed Type that the calling
   coroutine has to itself. */
#pragma once

#include <co_routine.h>
#include <stdlib.h>

/* It has no constructor, so that other files' static constructors can use it. */
template <class T>
struct CoRoutineSpecific {
  T* operator->() const {
    void* value = co_getspecific(key());
    if (!value) {
      value = calloc(1, sizeof(T));
      if (!value || co_setspecific(key(), value) != 0) give_up("no memory is left");
    }
    return static_cast<T*>(value);
  }

  static pthread_key_t make_key() {
    pthread_key_t made = 0;
    if (co_owning_key_create(&made) != 0) give_up("no key is left");
    return made;
  }

  static void give_up(const char* why) {
    co_log_err("coshim: CO_ROUTINE_SPECIFIC: %s", why);
    abort();
  }

  pthread_key_t (*key)();
};

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are a type and a name. */
#define CO_ROUTINE_SPECIFIC(type, name)                                   \
  static pthread_key_t co_key_of_##name() {                               \
    static const pthread_key_t key = CoRoutineSpecific<type>::make_key(); \
    return key;                                                           \
  }                                                                       \
  static CoRoutineSpecific<type> name __attribute__((unused)) = {co_key_of_##name};
/* NOLINTEND(bugprone-macro-parentheses) */
