/* A thread for each connection. */
#include <pthread.h>

#include "line.h"

static void* serve(void* fd) {
  char line[256];
  for (size_t n; (n = read_line(*(int*)fd, line, sizeof line));) write(*(int*)fd, line, n);
  close(*(int*)fd);
  free(fd);
  return NULL;
}

int main(int argc, char** argv) {
  int listener = listen_on(argv[argc - 1]);
  for (int clients = 1;; clients++) {
    pthread_t thread;
    int* fd = malloc(sizeof *fd);
    *fd = accept(listener, NULL, NULL);
    printf("client %d\n", clients);
    if (pthread_create(&thread, NULL, serve, fd) == 0) pthread_detach(thread);
  }
}
