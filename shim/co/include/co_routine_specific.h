/* CO_ROUTINE_SPECIFIC(Type, name) declares `name`, whose -> leads to a zeroed Type that the calling
   coroutine has to itself. */
#pragma once

#include <co_routine.h>
#include <stdlib.h>

template <class T>
class CoRoutineSpecific {
 public:
  CoRoutineSpecific() {
    if (pthread_key_create(&key_, free) != 0) give_up("no key is left");
  }

  T* operator->() const {
    void* value = co_getspecific(key_);
    if (!value) {
      value = calloc(1, sizeof(T));
      if (!value || co_setspecific(key_, value) != 0) give_up("no memory is left");
    }
    return static_cast<T*>(value);
  }

 private:
  static void give_up(const char* why) {
    co_log_err("coshim: CO_ROUTINE_SPECIFIC: %s", why);
    abort();
  }

  pthread_key_t key_;
};

#define CO_ROUTINE_SPECIFIC(type, name) static CoRoutineSpecific<type> name;
