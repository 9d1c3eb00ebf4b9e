// An interrupted wait reports the time left, except where libc or TIMER_ABSTIME hides it.
#include "tests/behaviour/harness.h"

#define CHECK_MOSTLY_LEFT(time) CHECK((time).tv_sec > kForever.tv_sec / 2 && (time).tv_sec <= kForever.tv_sec)

int main(void) {
  handle(SIGUSR1, record_signal, SA_RESTART);
  struct timespec left = {0, 0};
  PESTERED(CHECK_FAILS(nanosleep(&kForever, &left), EINTR));
  CHECK_MOSTLY_LEFT(left);
  left.tv_sec = 0;
  PESTERED(CHECK_EQ(clock_nanosleep(CLOCK_REALTIME, 0, &kForever, &left), EINTR));
  CHECK_MOSTLY_LEFT(left);
  PESTERED(CHECK_GE(sleep(1000), 500));

  const struct timespec deadline = in_ms(CLOCK_MONOTONIC, kForeverMs);
  left.tv_sec = -5;
  PESTERED(CHECK_EQ(clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &deadline, &left), EINTR));
  CHECK_EQ(left.tv_sec, -5);

  left = kForever;
  PESTERED(CHECK_FAILS(ppoll(NULL, 0, &left, NULL), EINTR));
  PESTERED(CHECK_FAILS(pselect(0, NULL, NULL, NULL, &left, NULL), EINTR));
  CHECK_EQ(left.tv_sec, kForever.tv_sec);
  PESTERED(CHECK_FAILS(syscall(SYS_ppoll, NULL, 0, &left, NULL, 8), EINTR));
  CHECK_EQ(left.tv_sec < kForever.tv_sec, true);
  CHECK_MOSTLY_LEFT(left);
}
