// Echoes a line. Its first letter names something to do before that, which could hold up or end the process.
#include <sys/epoll.h>
#include <sys/un.h>

#include "tests/overlap/servers/common.h"

static const char filler[1 << 16];

static void take_record(int fd) {
  char record[16];
  setsockopt(fd, SOL_SOCKET, SO_RCVLOWAT, &(int){2}, sizeof(int));
  const ssize_t count = recv(fd, record, sizeof record, MSG_WAITALL);
  dprintf(fd, "%.*s ", (int)count, record);
}

static void wait_with_mask(int fd) {
  sigset_t all;
  sigfillset(&all);
  struct epoll_event event = {EPOLLIN, {0}};
  const int epoll = epoll_create1(0);
  epoll_ctl(epoll, EPOLL_CTL_ADD, fd, &event);
  dprintf(fd, "%d ", epoll_pwait(epoll, &event, 1, -1, &all));
  close(epoll);
  if (read(fd, &event, sizeof event) < 0) perror("read");
}

static void call_back_end(int fd) {
  const struct sockaddr_un address = {AF_UNIX, "back_end"};
  const int back_end = socket(AF_UNIX, SOCK_STREAM, 0);
  dprintf(fd, "%d ", connect(back_end, (const struct sockaddr*)&address, sizeof address));
  close(back_end);
}

int main(int argc, char** argv) {
  const int listener = listen_on(argv[argc - 1]);
  signal(SIGPIPE, SIG_DFL);
  for (;;) {
    char line[64] = "";
    const int fd = accept(listener, NULL, NULL);
    read_line(fd, line, sizeof line);
    if (line[0] == 'r') take_record(fd);
    if (line[0] == 'm') wait_with_mask(fd);
    if (line[0] == 'c') call_back_end(fd);
    if (line[0] == 'e') perror("last");
    if (line[0] == 'f' && access("missing", F_OK) == 0) return 1;
    if (line[0] == 'p') shutdown(fd, SHUT_WR);
    put(fd, line);
    if (line[0] == 'l') {
      setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){1, 60}, sizeof(struct linger));
      while (send(fd, filler, sizeof filler, MSG_DONTWAIT) > 0) continue;
    }
    close(fd);
  }
}
