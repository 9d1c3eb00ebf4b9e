#include "shim/hooks/notices.h"

#include <fcntl.h>
#include <sys/wait.h>

#include <cstring>

#include "shim/arch/arch.h"
#include "shim/hooks/next.h"
#include "shim/queue/queue.h"

namespace coshim::hooks {
namespace {

using queue::notice;
using queue::Use;

enum Effect : uint8_t {
  kWrites,
  kSplices,
  kSendsMany,
  kDuplicates,
  kReplaces,
  kControls,
  kSetsOption,
  kClosesMany,
  kSpawns,
  kRuns,
  kWaits,
  kMayWait,
  kExits,
};

struct Noticed {
  char name[15];
  Effect effect;
};

#define COSHIM_DESCRIBE(name, effect) {#name, effect},
constexpr Noticed kNoticed[] = {COSHIM_NOTICED_CALLS(COSHIM_DESCRIBE)};
constinit Next next[std::size(kNoticed)];

void* next_of(unsigned number) {
  const char* name = kNoticed[number].name;
  if (!next[number].known<void>() && std::strncmp(name, "posix_spawn", sizeof "posix_spawn" - 1) == 0)
    next[number].look_up(name, "GLIBC_2.15");
  return next[number].get<void>(name);
}

void report(Effect effect, const long* arguments) {
  const int fd = static_cast<int>(arguments[0]);
  const int second = static_cast<int>(arguments[1]);
  const int third = static_cast<int>(arguments[2]);
  if (effect == kWrites || effect == kSendsMany) notice(Use::kWrite, fd);
  if (effect == kSplices) notice(Use::kWrite, third);
  if (effect == kReplaces && fd != second) notice(Use::kReplace, second);
  if (effect == kDuplicates || effect == kReplaces ||
      (effect == kControls && (second == F_DUPFD || second == F_DUPFD_CLOEXEC)))
    notice(Use::kStream, fd);
  if (effect == kSetsOption && second == SOL_SOCKET && third == SO_LINGER) notice(Use::kLinger, fd);
  if (effect == kClosesMany || effect == kSendsMany) notice(Use::kCloseMany);
  if (effect == kSpawns || effect == kRuns) notice(Use::kSpawn);
  if (effect == kWaits || effect == kRuns || (effect == kMayWait && !(third & WNOHANG)))
    notice(Use::kAwaitChild);
  if (effect == kExits) notice(Use::kExit);
}

}  // namespace

extern "C" void* coshim_notice(unsigned number, const long* arguments) {
  if (queue::needs_notice()) report(kNoticed[number].effect, arguments);
  void* known = next[number].known<void>();
  return known ? known : next_of(number);
}

void look_up_noticed_calls() {
  for (unsigned number = 0; number < std::size(kNoticed); ++number) next_of(number);
}

}  // namespace coshim::hooks
