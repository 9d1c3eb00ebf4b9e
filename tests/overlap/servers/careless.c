// Answers each line with the errors of calls that it gives bad pointers. With "accept", that gets one too.
#include <poll.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <time.h>

#include "tests/overlap/servers/common.h"

#define SHOW(call) dprintf(fd, "%s ", (call) < 0 ? strerrorname_np(errno) : #call)

static void misuse(int fd, void* bad, void* constant) {
  struct pollfd ready = {fd, POLLOUT, 0};
  struct epoll_event event;
  struct msghdr message = {.msg_iov = bad, .msg_iovlen = 1};
  const int epoll = epoll_create1(0);
  SHOW(read(fd, bad, 1));
  SHOW(readv(fd, bad, 1));
  SHOW(writev(fd, bad, 1));
  SHOW(recvmsg(fd, bad, 0));
  SHOW(sendmsg(fd, bad, 0));
  SHOW(recvmsg(fd, &message, MSG_WAITALL));
  SHOW(sendmsg(fd, &message, 0));
  SHOW(connect(fd, bad, 16));
  SHOW(poll(bad, 1, 1));
  SHOW(poll(constant, 1, 1));
  SHOW(ppoll(&ready, 1, NULL, bad));
  SHOW(select(fd + 1, bad, NULL, NULL, &(struct timeval){0, 1}));
  SHOW(select(fd + 1, constant, NULL, NULL, &(struct timeval){0, 1}));
  SHOW(pselect(0, NULL, NULL, NULL, NULL, bad));
  SHOW(epoll_pwait(epoll, &event, 1, 1, bad));
  SHOW(nanosleep(bad, NULL));
  SHOW((errno = clock_nanosleep(CLOCK_MONOTONIC, 0, bad, NULL)) ? -1 : 0);
  const int child = fork();
  if (child == 0) _exit(0);
  SHOW(waitpid(child, constant, 0));
  close(epoll);
}

int main(int argc, char** argv) {
  char* pages = mmap(NULL, 8192, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  mprotect(pages + 4096, 4096, PROT_NONE);
  const int listener = listen_on(argv[argc - 1]);
  struct sockaddr_in peer;
  struct sockaddr* place = has_word(argv, "accept") ? (struct sockaddr*)&peer : NULL;
  for (;;) {
    char first;
    const int fd = accept(listener, place, NULL);
    if (fd < 0) {
      dprintf(STDOUT_FILENO, "%s\n", strerrorname_np(errno));
      continue;
    }
    if (read(fd, &first, 1) == 1) misuse(fd, first == 'e' ? pages + 4096 : (void*)8, pages);
    dprintf(fd, "\n");
    close(fd);
  }
}
