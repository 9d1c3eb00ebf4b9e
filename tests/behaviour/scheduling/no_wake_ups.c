// Seen from outside, a process whose threads all wait is not woken even once.
#include "tests/behaviour/harness.h"

static int commands[2], replies[2], quiet[2];

static void reads(void) { read_byte(quiet[0]); }
static void polls(void) { poll_one(quiet[0], POLLIN, kForeverMs); }
static void sleeps(void) { sleep_ms(kForeverMs); }

static void wait_in_many_ways(void) {
  CHECK_0(close(commands[1]));
  unix_pair(quiet);
  const Action waits[] = {reads, polls, sleeps, block_forever};
  for (int i = 0; i < COUNT(waits); i++) spawn_blocked(waits[i]);
  put(replies[1], "x");
  CHECK_READS(commands[0], "");
}

static long context_switches(pid_t process) {
  char path[320];
  snprintf(path, sizeof path, "/proc/%d/task", process);
  DIR* tasks = opendir(path);
  CHECK(tasks);
  long total = 0;
  for (struct dirent* entry; (entry = readdir(tasks));) {
    if (entry->d_name[0] == '.') continue;
    snprintf(path, sizeof path, "/proc/%d/task/%s/status", process, entry->d_name);
    total += status_field(path, "voluntary_ctxt_switches") + status_field(path, "nonvoluntary_ctxt_switches");
  }
  closedir(tasks);
  return CHECK_GE(total, 1);
}

static bool rests(pid_t process) {
  const long before = context_switches(process);
  sleep_ms(600);
  return context_switches(process) == before;
}

int main(void) {
  CHECK_0(pipe(commands) | pipe(replies));
  const pid_t child = fork_child(wait_in_many_ways);
  CHECK_READS(replies[0], "x");
  sleep_ms(kShortMs);
  AWAIT(rests(child));
  CHECK_0(close(commands[1]));
  CHECK_SUCCEEDS(child);
}
