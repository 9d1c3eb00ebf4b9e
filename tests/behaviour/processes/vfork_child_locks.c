// A vfork child shares its parent's locks with the other threads: each wakes the other.
#include "tests/behaviour/harness.h"

static sem_t for_child, for_thread;

static void post_later(void) {
  settle();
  CHECK_0(sem_post(&for_child));
}

static void answer(void) { CHECK_0(sem_wait(&for_thread) || sem_post(&for_child)); }

static pid_t start_child(void) {
  const pid_t child = vfork();  // NOLINT(clang-analyzer-security.insecureAPI.vfork): it is the subject.
  // NOLINTNEXTLINE(clang-analyzer-unix.Vfork)
  if (child == 0) _exit(sem_wait(&for_child) || sem_post(&for_thread) || sem_wait(&for_child));
  return CHECK_OK(child);
}

static void test(void) {
  const pthread_t waiter = spawn_blocked(answer), poster = spawn(post_later);
  CHECK_SUCCEEDS(start_child());
  join(waiter);
  join(poster);
}

int main(void) {
  CHECK_0(sem_init(&for_child, 0, 0));
  CHECK_0(sem_init(&for_thread, 0, 0));
  on_new_and_main_thread(test);
}
