// The definition that a hook stands in front of.
#pragma once

#include <dlfcn.h>

#include <atomic>

#define COSHIM_EXPORT extern "C" [[gnu::visibility("default")]]

namespace coshim::hooks {

// Looks it up at the first use. The loader is safe to call at any point at which it can call us, but
// not in a signal handler, so hooks that a handler may use are looked up at load.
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

 private:
  std::atomic<void*> function_ = nullptr;
};

}  // namespace coshim::hooks
