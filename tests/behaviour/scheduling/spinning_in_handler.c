// A signal handler that spins with a full mask stops no other thread.
#include "tests/behaviour/harness.h"

static atomic_int stage;

HANDLER(spin) {
  for (stage = 1; stage == 1;) {
  }
}

static void enter_handler(void) { raise(SIGUSR1); }

int main(void) {
  struct sigaction action = {.sa_sigaction = spin, .sa_flags = SA_SIGINFO};
  sigfillset(&action.sa_mask);
  CHECK_0(sigaction(SIGUSR1, &action, NULL));
  const pthread_t thread = spawn(enter_handler);
  AWAIT(stage == 1);
  stage = 2;
  join(thread);
}
