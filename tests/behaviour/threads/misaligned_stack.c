// libc's wrappers work on a stack that is aligned to 8 bytes only, as hand-written code may leave it.
#include <sys/uio.h>

#include "tests/behaviour/harness.h"

long call_misaligned(long a, long b, long c, long d, void* function);
__asm__(".text\ncall_misaligned: call *%r8\n ret\n");

static int ends[2];
static char byte;
static struct iovec part = {&byte, 1};
static struct msghdr message = {.msg_iov = &part, .msg_iovlen = 1};
static struct pollfd entry;

static void call_each(void) {
  tcp_pair(ends);
  put(ends[1], "enough");
  entry = (struct pollfd){ends[0], POLLIN, 0};
  const struct {
    void* function;
    long a, b, c;
  } calls[] = {{write, ends[0], (long)&byte, 1},      {read, ends[0], (long)&byte, 1},
               {send, ends[0], (long)&byte, 1},       {recv, ends[0], (long)&byte, 1},
               {writev, ends[0], (long)&part, 1},     {readv, ends[0], (long)&part, 1},
               {sendmsg, ends[0], (long)&message, 0}, {recvmsg, ends[0], (long)&message, 0},
               {poll, (long)&entry, 1, 1000}};
  for (int i = 0; i < COUNT(calls); i++)
    CHECK_EQ(call_misaligned(calls[i].a, calls[i].b, calls[i].c, 0, calls[i].function), 1);
}

int main(void) {
  call_each();
  CHECK_0(pthread_cancel(spawn(block_forever)));  // From here on, calls go through libc.
  call_each();
}
