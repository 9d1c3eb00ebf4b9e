// It starts on one CPU. Another process gives all its tasks more, as taskset -a -p does, and its threads come
// to run on two kernel threads at once.
#include <dirent.h>

#include "tests/behaviour/harness.h"

static atomic_bool stop;

static void spin(void) {
  while (!stop) {
  }
}

static int running_tasks(pid_t process, const cpu_set_t* affinity) {
  char path[300], text[128];
  snprintf(path, sizeof path, "/proc/%d/task", process);
  DIR* tasks = opendir(path);
  int running = 0;
  for (const struct dirent* task; (task = readdir(tasks));) {
    if (atoi(task->d_name) == 0) continue;
    if (affinity) sched_setaffinity(atoi(task->d_name), sizeof *affinity, affinity);
    snprintf(path, sizeof path, "/proc/%d/task/%s/stat", process, task->d_name);
    FILE* file = fopen(path, "r");
    running += file && fgets(text, sizeof text, file) && strstr(text, ") R ") && atoi(text) != process;
    if (file) fclose(file);
  }
  closedir(tasks);
  return running;
}

int main(void) {
  cpu_set_t all, one;
  CHECK_0(sched_getaffinity(0, sizeof all, &all));
  if (CPU_COUNT(&all) < 2) skip("needs two CPUs");
  CPU_ZERO(&one);
  CPU_SET(sched_getcpu(), &one);
  CHECK_0(sched_setaffinity(0, sizeof one, &one));
  const pthread_t threads[] = {spawn(spin), spawn(spin), spawn(spin)};
  if (fork() == 0) {
    running_tasks(getppid(), &all);
    sleep_ms(300);
    AWAIT(running_tasks(getppid(), NULL) >= 2);
    _exit(0);
  }
  int status;
  CHECK_GE(wait(&status), 0);
  CHECK_EQ(status, 0);
  stop = true;
  for (int i = 0; i < COUNT(threads); i++) join(threads[i]);
}
