// Echoes one line, or starts a thread by a route that the analysis cannot follow.
#include <dlfcn.h>
#include <pthread.h>

#include "tests/overlap/servers/common.h"

static void* greet(void* fd) {
  put((int)(long)fd, "thread\n");
  return NULL;
}

int main(int argc, char** argv) {
  const int listener = listen_on(argv[argc - 1]);
  for (;;) {
    char line[256] = "";
    const int fd = accept(listener, NULL, NULL);
    read_line(fd, line, sizeof line);
    if (strcmp(line, "thread\n") == 0) {
      __typeof__(pthread_create)* create = dlsym(RTLD_DEFAULT, "pthread_create");
      pthread_t thread;
      return create(&thread, NULL, greet, (void*)(long)fd) || pthread_join(thread, NULL);
    }
    put(fd, line);
    close(fd);
  }
}
