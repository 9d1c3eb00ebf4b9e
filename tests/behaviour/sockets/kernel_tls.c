// A socket that decrypts in the kernel stops at a change of record type, with more data behind it.
#include <linux/tls.h>
#include <netinet/tcp.h>

#include "tests/behaviour/harness.h"

static void send_record(int fd, char type, char* text) {
  union {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(1)];
  } control = {.header = {CMSG_LEN(1), SOL_TLS, TLS_SET_RECORD_TYPE}};
  *CMSG_DATA(&control.header) = type;
  const struct msghdr message = {NULL, 0, &(struct iovec){text, 3}, 1, &control, sizeof control, 0};
  CHECK_EQ(sendmsg(fd, &message, 0), 3);
}

int main(void) {
  enum { kHandshake = 22, kData = 23 };
  int ends[2];
  tcp_pair(ends);
  const struct tls12_crypto_info_aes_gcm_128 keys = {.info = {TLS_1_2_VERSION, TLS_CIPHER_AES_GCM_128}};
  for (int i = 0; i < 2; i++) {
    if (setsockopt(ends[i], IPPROTO_TCP, TCP_ULP, "tls", 4)) skip("no kernel TLS");
    if (setsockopt(ends[i], SOL_TLS, i ? TLS_TX : TLS_RX, &keys, sizeof keys)) skip("no kernel AES-GCM");
  }
  CHECK_READ_WAITS(ends[0], ends[1]);
  send_record(ends[1], kData, "one");
  send_record(ends[1], kHandshake, "two");
  settle();
  CHECK_READS(ends[0], "one");
  CHECK_FAILS(read_byte(ends[0]), EIO);
}
