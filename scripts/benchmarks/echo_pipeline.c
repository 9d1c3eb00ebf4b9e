// A thread per connection, which hands each request to a small pool and waits for the answer, as
// application servers do: two hand-offs between threads for each request.
#include <stdbool.h>

#include "scripts/benchmarks/echo.h"

enum { kWorkers = 4 };

struct Job {
  struct Job* next;
  bool done;
  pthread_cond_t finished;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t queued = PTHREAD_COND_INITIALIZER;
static struct Job* head;
static struct Job** tail = &head;

static void* work(void* unused) {
  pthread_mutex_lock(&lock);
  for (;;) {
    while (head == NULL) pthread_cond_wait(&queued, &lock);
    struct Job* job = head;
    head = job->next;
    if (head == NULL) tail = &head;
    job->done = true;
    pthread_cond_signal(&job->finished);
  }
  return unused;
}

static void wait_for_a_worker(struct Job* job) {
  pthread_mutex_lock(&lock);
  *tail = job;
  tail = &job->next;
  pthread_cond_signal(&queued);
  while (!job->done) pthread_cond_wait(&job->finished, &lock);
  pthread_mutex_unlock(&lock);
}

static void* serve(void* argument) {
  const int client = (int)(long)argument;
  char buffer[BUFFER_BYTES];
  for (ssize_t n; (n = read(client, buffer, sizeof buffer)) > 0;) {
    struct Job job = {NULL, false, PTHREAD_COND_INITIALIZER};
    wait_for_a_worker(&job);
    if (write(client, buffer, n) != n) break;
  }
  close(client);
  return NULL;
}

int main(int argc, char** argv) {
  const int listener = listen_on_loopback(argc, argv);
  for (int i = 0; i < kWorkers; ++i) {
    pthread_t worker;
    pthread_create(&worker, NULL, work, NULL);
  }
  start_a_thread_per_connection(listener, serve);
}
