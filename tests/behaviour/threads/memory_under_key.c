// A thread's stack, and the arguments of exec, may lie under a protection key that older threads have no
// right to.
#include "tests/behaviour/harness.h"

enum { kBytes = 256 << 10 };
static sem_t posted;
static atomic_bool is_waiting;

static void post(void) {
  AWAIT(is_waiting);
  settle();
  CHECK_0(sem_post(&posted));
}

static void* wait_for_post(void* result) {
  is_waiting = true;
  CHECK_0(sem_wait(&posted));
  settle();
  return result;
}

static char* keyed_memory(void) {
  const int key = pkey_alloc(0, 0);
  if (key < 0) skip("no protection keys");
  char* memory = (char*)CHECK_OK(mmap(NULL, kBytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  CHECK_0(pkey_mprotect(memory, kBytes, PROT_READ | PROT_WRITE, key));
  return memory;
}

static void replace_program(void) {
  start_runtime();
  CHECK_0(execl("/bin/true", memcpy(keyed_memory(), "true", 5), NULL));
}

int main(void) {
  CHECK_0(sem_init(&posted, 0, 0));
  const pthread_t older = spawn(post);
  pthread_attr_t attributes;
  CHECK_0(pthread_attr_init(&attributes));
  CHECK_0(pthread_attr_setstack(&attributes, keyed_memory(), kBytes));
  pthread_t thread;
  CHECK_0(pthread_create(&thread, &attributes, wait_for_post, &posted));
  CHECK_EQ(join(thread), &posted);
  join(older);
  CHECK_SUCCEEDS(fork_child(replace_program));
}
