// A thread that ends holding robust mutexes passes EOWNERDEAD to a waiter, and to a later comer.
#include "tests/behaviour/harness.h"
#include "tests/behaviour/support/mutexes.h"

static pthread_mutex_t awaited, unwatched;
static sem_t locked;

static void die_holding(void) {
  CHECK_0(pthread_mutex_lock(&awaited));
  CHECK_0(pthread_mutex_lock(&unwatched));
  sem_post(&locked);
  settle();
}

int main(void) {
  sem_init(&locked, 0, 0);
  for (int kind = kRobust; kind <= (kRobust | kInherit); kind += kInherit) {
    init_mutex(&awaited, kind);
    init_mutex(&unwatched, kind);
    const pthread_t owner = spawn(die_holding);
    sem_wait(&locked);
    recover(&awaited);
    join(owner);
    CHECK_EQ(pthread_mutex_trylock(&unwatched), EOWNERDEAD);
    CHECK_0(pthread_mutex_unlock(&unwatched));
    CHECK_EQ(pthread_mutex_lock(&unwatched), ENOTRECOVERABLE);
  }
}
