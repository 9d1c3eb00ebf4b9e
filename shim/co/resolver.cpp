// The hook on gethostbyname. libc's resolver waits past the hooks, so a lookup gets a thread while its
// coroutine parks. Each coroutine keeps its own answer.
#include <arpa/inet.h>
#include <netdb.h>
#include <semaphore.h>

#include <atomic>
#include <csignal>
#include <cstdlib>
#include <cstring>

#include "core/wait_queue.h"
#include "shim/co/home.h"
#include "shim/hooks/next.h"

using namespace coshim;
using namespace coshim::co;

namespace {

constexpr int kMostThreads = 64;
constexpr int kRetryMilliseconds = 10;

struct Answer {
  hostent* host = nullptr;  // one block from malloc, with all that it points to
  int host_error = NETDB_INTERNAL;
  int error = ENOMEM;
};

Answer resolve(const char* name) {
  for (size_t room = 1024;; room *= 2) {
    auto* block = static_cast<hostent*>(std::malloc(sizeof(hostent) + room));
    if (!block) return {};
    Answer answer;
    answer.error = gethostbyname_r(name, block, reinterpret_cast<char*>(block + 1), room, &answer.host,
                                   &answer.host_error);
    if (!answer.host) std::free(block);
    if (answer.host || answer.error != ERANGE) return answer;
  }
}

// Shared by a coroutine and its thread, either of which may be the last to go.
struct Lookup {
  ~Lookup() {
    std::free(name);
    std::free(answer.host);
  }
  void let_go() {
    if (--users == 0) destroy(this);
  }

  char* name = nullptr;
  Answer answer;
  WaitQueue queue;
  bool is_done = false;  // under the queue's lock
  std::atomic<int> users = 2;
};

constinit hooks::Next next_gethostbyname;
pthread_once_t once = PTHREAD_ONCE_INIT;
bool has_started = false;
pthread_key_t answer_key;
sem_t permits;  // one for each thread that may yet start
pthread_mutex_t fork_lock = PTHREAD_MUTEX_INITIALIZER;
constinit thread_local bool is_lookup_thread = false;

// A child would have neither the threads nor the locks that they hold in libc, so a fork waits for them.
// One that a name service module makes cannot wait for itself.
void before_fork() {
  if (is_lookup_thread) return;
  pthread_mutex_lock(&fork_lock);
  int cancel_state = 0;
  pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
  for (int taken = 0; taken < kMostThreads;) taken += sem_wait(&permits) == 0;
  pthread_setcancelstate(cancel_state, nullptr);
}

void after_fork() {
  if (is_lookup_thread) return;
  for (int given = 0; given < kMostThreads; ++given) sem_post(&permits);
  pthread_mutex_unlock(&fork_lock);
}

// Registered after the handlers in records.cpp, so before_fork runs ahead of their locking the allocator.
void start() {
  has_started = co_owning_key_create(&answer_key) == 0 && sem_init(&permits, 0, kMostThreads) == 0 &&
                pthread_atfork(before_fork, after_fork, after_fork) == 0;
}

void* run_lookup(void* argument) {
  Lookup& lookup = *static_cast<Lookup*>(argument);
  is_lookup_thread = true;
  lookup.answer = resolve(lookup.name);
  {
    const Guard guard(lookup.queue.lock);
    lookup.is_done = true;
    if (!lookup.queue.waiters.empty()) lookup.queue.wake(*lookup.queue.waiters.front(), nullptr);
  }
  lookup.let_go();
  sem_post(&permits);
  return nullptr;
}

bool start_thread(Lookup& lookup) {
  sigset_t all;
  sigfillset(&all);
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
  pthread_t thread{};
  const bool is_running = pthread_attr_setsigmask_np(&attributes, &all) == 0 &&
                          pthread_create(&thread, &attributes, run_lookup, &lookup) == 0;
  pthread_attr_destroy(&attributes);
  return is_running;
}

// False if the coroutine was released or reset first. To resume it early does not end the wait.
bool wait_for(Routine& self, Lookup& lookup) {
  while (!self.is_abandoned) {
    self.interrupted = self.was_resumed_early = false;
    {
      const Guard guard(lookup.queue.lock);
      if (lookup.is_done) return true;
      self.arm();
      lookup.queue.join(self.waiter, self, 0);
    }
    lookup.queue.wait(self.waiter, WaitReason::kCondition, raw::word(&lookup), Deadline());
  }
  return false;
}

Answer resolve_while_others_run(Routine& self, const char* name) {
  while (sem_trywait(&permits) != 0) co_sleep(kRetryMilliseconds);
  Lookup* lookup = self.begin_waiting() == 0 ? create<Lookup>() : nullptr;
  if (lookup) lookup->name = strdup(name);
  Answer answer;
  const bool has_thread = lookup && lookup->name && start_thread(*lookup);
  if (has_thread) {
    if (wait_for(self, *lookup)) answer = std::exchange(lookup->answer, {});
    lookup->let_go();
  } else {
    if (lookup) destroy(lookup);
    sem_post(&permits);
  }
  self.end_waiting();
  return has_thread ? answer : resolve(name);
}

// Outside a loop nothing might resume the caller, and libco answers local names without one.
bool is_worth_parking(const char* name) {
  in_addr address{};
  return running() && Homes::peek()->is_looping && inet_pton(AF_INET, name, &address) != 1;
}

[[gnu::constructor]] void look_up_next() { next_gethostbyname.get<void>("gethostbyname"); }

}  // namespace

COSHIM_EXPORT hostent* gethostbyname(const char* name) {
  if (!co_is_enable_sys_hook() || !name || pthread_once(&once, start) != 0 || !has_started)
    return next_gethostbyname.get<hostent*(const char*)>(__func__)(name);
  Answer answer = is_worth_parking(name) ? resolve_while_others_run(*running(), name) : resolve(name);
  if (answer.host) {
    // Only now, since the name may lie in the last answer.
    void* last = co_getspecific(answer_key);
    const bool is_kept = co_setspecific(answer_key, answer.host) == 0;
    std::free(is_kept ? last : answer.host);
    if (is_kept) return answer.host;
    answer = {};
  }
  h_errno = answer.host_error;
  if (answer.error != 0) errno = answer.error;
  return nullptr;
}
