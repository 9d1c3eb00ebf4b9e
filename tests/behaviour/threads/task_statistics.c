// Netlink's taskstats knows a thread by the id that gettid gives, and counts only that thread's calls.
#include <linux/genetlink.h>
#include <linux/taskstats.h>

#include "tests/behaviour/harness.h"

enum { kWrites = 4096 };

struct message {
  struct nlmsghdr header;
  struct genlmsghdr command;
  char attributes[2048];
};

static const void* value_of(const struct nlattr* attribute) { return (const char*)attribute + NLA_HDRLEN; }

static const struct nlattr* find(const struct nlattr* attribute, int type) {
  while (attribute->nla_type != type)
    attribute = (const struct nlattr*)((const char*)attribute + NLA_ALIGN(attribute->nla_len));
  return attribute;
}

// The reply's first attribute, or null with errno set.
static const struct nlattr* ask(int fd, struct message* message, int type, const void* value, size_t size) {
  struct nlattr* attribute = (struct nlattr*)message->attributes;
  *attribute = (struct nlattr){.nla_len = NLA_HDRLEN + size, .nla_type = type};
  memcpy(message->attributes + NLA_HDRLEN, value, size);
  message->header.nlmsg_flags = NLM_F_REQUEST;
  message->header.nlmsg_len = NLMSG_LENGTH(GENL_HDRLEN + NLA_ALIGN(attribute->nla_len));
  CHECK_EQ(send(fd, message, message->header.nlmsg_len, 0), message->header.nlmsg_len);
  CHECK_OK(recv(fd, message, sizeof *message, 0));
  if (message->header.nlmsg_type != NLMSG_ERROR) return attribute;
  errno = -((const struct nlmsgerr*)NLMSG_DATA(&message->header))->error;
  return NULL;
}

static int fd, family;

static long writes_of(pid_t id) {
  struct message message = {.header.nlmsg_type = family, .command.cmd = TASKSTATS_CMD_GET};
  const struct nlattr* reply = ask(fd, &message, TASKSTATS_CMD_ATTR_PID, &id, sizeof id);
  if (!reply) return -1;
  struct taskstats figures;
  memcpy(&figures, value_of(find(value_of(find(reply, TASKSTATS_TYPE_AGGR_PID)), TASKSTATS_TYPE_STATS)),
         sizeof figures);
  return (long)figures.write_syscalls;
}

static void write_much(void) {
  const int null = open("/dev/null", O_WRONLY);
  for (int i = 0; i < kWrites; i++) CHECK_EQ(write(null, "x", 1), 1);
  CHECK_0(close(null));
}

static void measured(void) {
  const long before = writes_of(gettid());
  CHECK_OK(before);
  write_much();
  join(spawn(write_much));
  // The kernel rounds down to 1,024.
  const long made = writes_of(gettid()) - before;
  CHECK(made >= kWrites && made <= kWrites + 1024);
}

int main(void) {
  fd = socket(AF_NETLINK, SOCK_RAW, NETLINK_GENERIC);
  if (fd < 0) skip("no generic netlink");
  struct message message = {.header.nlmsg_type = GENL_ID_CTRL, .command.cmd = CTRL_CMD_GETFAMILY};
  const struct nlattr* reply =
      ask(fd, &message, CTRL_ATTR_FAMILY_NAME, TASKSTATS_GENL_NAME, sizeof TASKSTATS_GENL_NAME);
  if (!reply) skip("no taskstats");
  family = *(const uint16_t*)value_of(find(reply, CTRL_ATTR_FAMILY_ID));
  if (writes_of(getpid()) < 0) skip("taskstats is not permitted");
  join(spawn(measured));
}
