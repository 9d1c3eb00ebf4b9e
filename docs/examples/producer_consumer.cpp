// A producer and a consumer that meet at a condition. It uses only libco's calls, and C++98.
#include <co_routine.h>

#include <cstdio>
#include <queue>

// NOLINTBEGIN(modernize-use-nullptr): C++98 has none.
static const int kLast = 5;
static std::queue<int> jobs;
static stCoCond_t* has_jobs;
static bool is_done;

static void* produce(void*) {
  co_enable_hook_sys();
  for (int job = 1; job <= kLast; ++job) {
    jobs.push(job);
    co_cond_signal(has_jobs);
    poll(NULL, 0, 10);
  }
  return NULL;
}

static void* consume(void*) {
  while (!is_done) {
    while (jobs.empty()) co_cond_timedwait(has_jobs, -1);
    std::printf("consumed %d\n", jobs.front());
    is_done = jobs.front() == kLast;
    jobs.pop();
  }
  return NULL;
}

static int check(void*) { return is_done ? -1 : 0; }

int main() {
  stCoRoutine_t *consumer, *producer;
  has_jobs = co_cond_alloc();
  if (!has_jobs || co_create(&consumer, NULL, consume, NULL) || co_create(&producer, NULL, produce, NULL)) {
    std::perror("producer_consumer");
    return 1;
  }
  co_resume(consumer);
  co_resume(producer);
  co_eventloop(co_get_epoll_ct(), check, NULL);
  co_release(producer);
  co_release(consumer);
  return co_cond_free(has_jobs);
}
// NOLINTEND(modernize-use-nullptr)
