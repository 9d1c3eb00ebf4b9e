// signals.h: masks, handlers, and interrupting a blocked call.
#pragma once

#include <signal.h>

#include "tests/behaviour/support/threads.h"

static inline sigset_t only(int number) {
  sigset_t set;
  sigemptyset(&set);
  sigaddset(&set, number);
  return set;
}

static inline void mask(int how, int number) {
  const sigset_t set = only(number);
  CHECK_0(pthread_sigmask(how, &set, NULL));
}

static inline void block_all_signals(void) {
  sigset_t all;
  sigfillset(&all);
  CHECK_0(pthread_sigmask(SIG_BLOCK, &all, NULL));
}

static inline bool is_blocked(int number) {
  sigset_t set;
  CHECK_0(pthread_sigmask(SIG_BLOCK, NULL, &set));
  return sigismember(&set, number);
}

static inline bool is_pending(int number) {
  sigset_t set;
  CHECK_0(sigpending(&set));
  return sigismember(&set, number);
}

static inline void handle(int number, void (*handler)(int, siginfo_t*, void*), int flags) {
  const struct sigaction action = {.sa_sigaction = handler, .sa_flags = flags | SA_SIGINFO};
  CHECK_0(sigaction(number, &action, NULL));
}

#define HANDLER(name)                                                                           \
  static void name(__attribute__((unused)) int number, __attribute__((unused)) siginfo_t* info, \
                   __attribute__((unused)) void* context)

// What record_signal saw last.
static atomic_int signals_seen;
static _Atomic pthread_t signal_thread;
static siginfo_t signal_info;

__attribute__((unused)) HANDLER(record_signal) {
  signal_info = *info;
  signal_thread = pthread_self();
  ++signals_seen;
}

struct Pest {
  pthread_t target;
  atomic_bool stop;
};

static inline void pester(long pointer) {
  struct Pest* pest = (struct Pest*)pointer;
  for (sleep_ms(2); !pest->stop; sleep_ms(2)) CHECK_0(pthread_kill(pest->target, SIGUSR1));
}

// Sends the caller SIGUSR1 again and again during the statement, since one might come too early.
#define PESTERED(statement)                                    \
  do {                                                         \
    struct Pest order_ = {pthread_self(), false};              \
    const pthread_t pest_ = spawn_with(pester, (long)&order_); \
    statement;                                                 \
    order_.stop = true;                                        \
    join(pest_);                                               \
  } while (0)
