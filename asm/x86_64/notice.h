// The functions that notice.S exports, as X(name, what it does that queueing must know of).
#pragma once

// clang-format off
#define COSHIM_NOTICED_CALLS(X)                                                                            \
  X(dprintf, kWrites) X(vdprintf, kWrites) X(__dprintf_chk, kWrites) X(__vdprintf_chk, kWrites)            \
  X(pwritev2, kWrites) X(pwritev64v2, kWrites) X(splice, kSplices) X(sendmmsg, kSendsMany)                 \
  X(fdopen, kDuplicates) X(dup, kDuplicates) X(dup2, kReplaces) X(dup3, kReplaces)                         \
  X(fcntl, kControls) X(fcntl64, kControls) X(close_range, kClosesMany) X(closefrom, kClosesMany)          \
  X(vfork, kSpawns) X(_Fork, kSpawns) X(clone, kSpawns) X(posix_spawn, kSpawns) X(posix_spawnp, kSpawns)   \
  X(popen, kSpawns) X(system, kRuns) X(execl, kSpawns) X(execle, kSpawns) X(execlp, kSpawns)               \
  X(execv, kSpawns) X(execve, kSpawns) X(execvp, kSpawns) X(execvpe, kSpawns) X(fexecve, kSpawns)          \
  X(wait, kWaits) X(waitpid, kMayWait) X(_exit, kExits) X(_Exit, kExits) X(setsockopt, kSetsOption)
// clang-format on

#ifndef __ASSEMBLER__
// Gets the hook's place in the list and the call's first six arguments. Returns the next definition.
extern "C" [[gnu::visibility("hidden")]] void* coshim_notice(unsigned number, const long* arguments);
#endif
