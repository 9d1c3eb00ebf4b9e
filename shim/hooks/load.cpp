// What happens in every process that has the preload, server or not. It must stay next to nothing.
#include <dlfcn.h>

#include <cstdlib>
#include <cstring>
#include <string_view>

#include "shim/hooks/blocking.h"
#include "shim/hooks/clock.h"
#include "shim/hooks/mutexes.h"
#include "shim/hooks/notices.h"
#include "shim/hooks/starting.h"
#include "shim/queue/queue.h"
#include "shim/status/log.h"
#include "shim/status/status.h"

namespace coshim::hooks {
namespace {

std::string_view file_name(std::string_view path) {
  path.remove_prefix(path.rfind('/') + 1);
  return path;
}

// Edits the variable in place, as setenv would call the program's malloc before it is ready.
void hide_from_children() {
  char* list = std::getenv("LD_PRELOAD");
  Dl_info self{};
  if (!list || dladdr(reinterpret_cast<void*>(hide_from_children), &self) == 0) return;
  char* kept = list;
  for (const char* entry = list; *entry != '\0';) {
    const size_t length = std::strcspn(entry, ": ");
    const char* next = entry + length + std::strspn(entry + length, ": ");
    if (length != 0 && file_name({entry, length}) != file_name(self.dli_fname)) {
      if (kept != list) *kept++ = ':';
      kept = static_cast<char*>(std::memmove(kept, entry, length)) + length;
    }
    entry = next;
  }
  *kept = '\0';
  if (kept == list) unsetenv("LD_PRELOAD");
}

[[gnu::constructor]] void on_load() {
  if (!settings().children) hide_from_children();
  look_up_blocking_hooks();
  look_up_starting_hooks();
  look_up_clock_hook();
  look_up_mutex_hooks();
  look_up_noticed_calls();
  remember_standard_error();
}

// With threads as coroutines, the figures are written later, when the process really ends.
[[gnu::destructor]] void on_unload() {
  if (queue::needs_notice()) queue::notice(queue::Use::kExit);
  if (status.mode != Mode::kThreads) write_stats();
}

}  // namespace
}  // namespace coshim::hooks
