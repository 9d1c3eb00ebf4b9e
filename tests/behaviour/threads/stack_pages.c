// At any depth of frames, the later of many threads use no more pages of stack than the first did. They can
// still be signalled and cancelled, and can fork.
#include <alloca.h>

#include "tests/behaviour/harness.h"

enum { kThreads = 96, kFirst = 24, kStack = 256 << 10, kPage = 4096 };
static size_t depth;
static sem_t release;
static atomic_int ready;

static void* wait_at_depth(void* result) {
  volatile char* frame = alloca(depth + 1);
  frame[0] = 1;
  ready++;
  while (sem_wait(&release)) continue;
  const pid_t child = CHECK_OK(fork());
  if (!child) _exit(frame[0] != 1);
  CHECK_SUCCEEDS(child);
  return result;
}

static int resident_pages(pthread_t thread) {
  pthread_attr_t attributes;
  void* base;
  size_t size;
  unsigned char pages[kStack / kPage];
  CHECK_0(pthread_getattr_np(thread, &attributes));
  CHECK_0(pthread_attr_getstack(&attributes, &base, &size));
  CHECK_0(mincore(base, kStack, pages));
  int count = 0;
  for (int i = 0; i < COUNT(pages); i++) count += pages[i] & 1;
  return count;
}

static void crowd(void) {
  pthread_t threads[kThreads];
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, kStack);
  sem_init(&release, 0, 0);
  for (long i = 0; i < kThreads; i++) {
    CHECK_0(pthread_create(&threads[i], &attributes, wait_at_depth, (void*)i));
    while (ready <= i) sched_yield();
  }
  // The very first binds symbols, and so goes deeper. Any other may by chance.
  int larger = 0;
  for (int i = 1; i <= kFirst; i++)
    larger += resident_pages(threads[kThreads - i]) > resident_pages(threads[i]);
  CHECK_LE(larger, kFirst / 2);

  handle(SIGUSR1, record_signal, 0);
  CHECK_0(pthread_kill(threads[kThreads - 1], SIGUSR1));
  AWAIT(signals_seen == 1);
  for (int i = 0; i < kThreads - 1; i++) CHECK_0(pthread_cancel(threads[i]));
  for (int i = 0; i < kThreads - 1; i++) CHECK(join(threads[i]) == PTHREAD_CANCELED);
  sem_post(&release);
  CHECK_EQ(join(threads[kThreads - 1]), kThreads - 1);
}

int main(void) {
  for (depth = 0; depth < kPage; depth += kPage / 10) CHECK_SUCCEEDS(fork_child(crowd));
  start_runtime();
}
