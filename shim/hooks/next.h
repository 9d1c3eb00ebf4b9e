// The definition that a hook stands in front of.
#pragma once

#include <dlfcn.h>
#include <gnu/lib-names.h>

#include <atomic>

#define COSHIM_EXPORT extern "C" [[gnu::visibility("default")]]

namespace coshim::hooks {

inline void* libc_function(const char* name) { return dlsym(dlopen(LIBC_SO, RTLD_LAZY | RTLD_NOLOAD), name); }

// All are looked up at load: later, dlsym could deadlock on the loader's lock, clear the program's
// dlerror or run in a signal handler. Only a call from an earlier constructor looks one up itself.
class Next {
 public:
  template <class Function>
  Function* get(const char* name) {
    void* function = function_.load(std::memory_order_relaxed);
    if (!function) [[unlikely]]
      function_.store(function = dlsym(RTLD_NEXT, name), std::memory_order_relaxed);
    return reinterpret_cast<Function*>(function);
  }

  template <class Function>
  void set(Function* function) {
    function_ = reinterpret_cast<void*>(function);
  }
  // Before glibc 2.36, dlsym finds the oldest version of a symbol and not the default one.
  void look_up(const char* name, const char* version) { function_ = dlvsym(RTLD_NEXT, name, version); }
  // Null until it has been looked up.
  template <class Function>
  Function* known() const {
    return reinterpret_cast<Function*>(function_.load(std::memory_order_relaxed));
  }

 private:
  std::atomic<void*> function_ = nullptr;
};

}  // namespace coshim::hooks
