// A background job that reads its terminal, changes it, or writes to it under TOSTOP is stopped.
#include <pty.h>
#include <termios.h>

#include "tests/behaviour/harness.h"

static int terminal;
static struct termios modes;

static void reads(void) { read_byte(terminal); }
static void changes(void) { CHECK_0(tcsetattr(terminal, TCSANOW, &modes)); }

// As glibc 2.42 does. The kernel's structure cannot be declared beside <termios.h>.
static void changes_by_termios2(void) {
  char modes2[44];
  CHECK_0(ioctl(terminal, _IOR('T', 0x2a, modes2), modes2));
  CHECK_0(ioctl(terminal, _IOW('T', 0x2b, modes2), modes2));
}

static void writes(void) { put(terminal, "x"); }
static void takes_over(void) { CHECK_0(tcsetpgrp(terminal, getpgrp())); }

static int stop_signal_of(Action action) {
  const pid_t job = CHECK_OK(fork());
  if (job == 0) {
    CHECK_0(setpgid(0, 0));
    start_runtime();
    action();
    _exit(0);
  }
  int status;
  CHECK_EQ(waitpid(job, &status, WUNTRACED), job);
  CHECK(WIFSTOPPED(status));
  CHECK_0(kill(job, SIGKILL));
  CHECK_DIES_OF(job, SIGKILL);
  return WSTOPSIG(status);
}

static void session(void) {
  int master;
  CHECK_OK(setsid());
  signal(SIGHUP, SIG_IGN);
  CHECK_0(openpty(&master, &terminal, NULL, NULL, NULL));
  CHECK_0(ioctl(terminal, TIOCSCTTY, 0));
  CHECK_0(tcgetattr(terminal, &modes));
  modes.c_lflag |= TOSTOP;
  changes();
  CHECK_EQ(stop_signal_of(reads), SIGTTIN);
  CHECK_EQ(stop_signal_of(changes), SIGTTOU);
  CHECK_EQ(stop_signal_of(changes_by_termios2), SIGTTOU);
  CHECK_EQ(stop_signal_of(writes), SIGTTOU);
  CHECK_EQ(stop_signal_of(takes_over), SIGTTOU);
}

int main(void) {
  start_runtime();
  CHECK_SUCCEEDS(fork_child(session));
}
