// Once AMX tiles are permitted, any thread may configure them. A filter grants them on any processor.
#include <asm/prctl.h>

#include "tests/behaviour/support/filter.h"

enum { kTileData = 18, kOthers = 4 };

static atomic_bool is_permitted;

static void ask(void) {
  filter_call(SYS_arch_prctl, SECCOMP_RET_ERRNO | 0, 0);
  CHECK_0(syscall(SYS_arch_prctl, ARCH_REQ_XCOMP_PERM, kTileData));
  is_permitted = true;
}

static void await_permission(void) { AWAIT(is_permitted); }

int main(void) {
  pthread_t others[kOthers];
  for (int i = 0; i < kOthers; i++) others[i] = spawn(await_permission);
  join(spawn(ask));
  for (int i = 0; i < kOthers; i++) join(others[i]);
  start_runtime();
}
