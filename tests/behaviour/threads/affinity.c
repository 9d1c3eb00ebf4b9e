// Affinity is set per thread, inherited, and obeyed.
#include "tests/behaviour/harness.h"

static cpu_set_t everywhere, one;
static int chosen;
static sem_t pinned;

static void expect_affinity(pthread_t thread, const cpu_set_t* expected) {
  cpu_set_t set;
  CHECK_0(pthread_getaffinity_np(thread, sizeof set, &set));
  CHECK(CPU_EQUAL(&set, expected));
}

static void expect_pinned(void) {
  expect_affinity(pthread_self(), &one);
  for (int i = 0; i < 10; i++) {
    CHECK_EQ(sched_getcpu(), chosen);
    usleep(100);
  }
}

static void* wait_for_pin(void* result) {
  sem_wait(&pinned);
  on_new_and_main_thread(expect_pinned);
  return result;
}

int main(void) {
  CHECK_0(sched_getaffinity(0, sizeof everywhere, &everywhere));
  sem_init(&pinned, 0, 0);
  for (int round = 0; chosen < CPU_SETSIZE && round < 2; chosen++) {
    if (!CPU_ISSET(chosen, &everywhere)) continue;
    CPU_ZERO(&one);
    CPU_SET(chosen, &one);
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    if (round) CHECK_0(pthread_attr_setaffinity_np(&attributes, sizeof one, &one));
    CHECK_0(pthread_create(&thread, &attributes, wait_for_pin, NULL));
    if (!round++) CHECK_0(pthread_setaffinity_np(thread, sizeof one, &one));
    expect_affinity(thread, &one);
    sem_post(&pinned);
    join(thread);
    expect_affinity(pthread_self(), &everywhere);
  }
  CPU_ZERO(&one);
  CHECK_FAILS(sched_setaffinity(0, sizeof one, &one), EINVAL);
}
