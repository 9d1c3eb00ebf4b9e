// Echoes lines until SIGTERM, which it handles in the way that its words say.
#include <sys/time.h>

#include "tests/overlap/servers/common.h"

static volatile sig_atomic_t stop;
static int listener;

static void set_flag(int number) { stop = number; }
static void exit_now(int number) { exit(number); }
static void close_listener(__attribute__((unused)) int number) { close(listener); }

static void tick(int number) {
  const int before = errno;
  if (write(STDOUT_FILENO, ".", 1) != 1) _exit(number);
  errno = before;
}

int main(int argc, char** argv) {
  if (has_word(argv, "flag")) on(SIGTERM, set_flag, has_word(argv, "restart") ? SA_RESTART : 0);
  if (has_word(argv, "exit")) on(SIGTERM, exit_now, 0);
  if (has_word(argv, "close")) on(SIGTERM, close_listener, SA_RESTART);
  if (has_word(argv, "once")) on(SIGTERM, tick, SA_RESETHAND | SA_RESTART | SA_NODEFER);
  if (has_word(argv, "storm")) {
    on(SIGALRM, tick, SA_RESTART);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 200}, {0, 200}}, NULL);
  }
  listener = listen_on(argv[argc - 1]);
  if (has_word(argv, "timeout"))
    setsockopt(listener, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){0, 400000}, sizeof(struct timeval));
  while (!stop) {
    const int fd = accept(listener, NULL, NULL);
    if (fd < 0) {
      printf("accept: %s\n", strerror(errno));
      break;
    }
    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){0, 0}, sizeof(struct timeval));
    echo_lines(fd);
    close(fd);
  }
  return 0;
}
