// Threads that compute are spread over kernel threads, even though one thread made them all.
#include "tests/behaviour/harness.h"

static atomic_bool stop;

static void spin(void) {
  while (!stop) {
  }
}

static int busy_kernel_threads(void) {
  int busy = 0;
  for (const pid_t* id = kernel_thread_ids(); *id; id++) {
    char path[64];
    long ticks = 0;
    snprintf(path, sizeof path, "/proc/self/task/%d/stat", *id);
    FILE* file = *id == getpid() ? NULL : fopen(path, "r");
    if (!file) continue;
    busy += fscanf(file, "%*d (%*[^)]) %*c %*d %*d %*d %*d %*d %*u %*u %*u %*u %*u %ld", &ticks) == 1 &&
            ticks >= 3;
    fclose(file);
  }
  return busy;
}

int main(void) {
  const pthread_t threads[] = {spawn(spin), spawn(spin), spawn(spin)};
  AWAIT(busy_kernel_threads() >= 2);
  stop = true;
  for (int i = 0; i < COUNT(threads); i++) join(threads[i]);
}
