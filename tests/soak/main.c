// soak SECONDS SEED: runs random scenarios, then checks that descriptors and memory return to their level.
// The parent process, which has no threads, watches for a client that stops making progress.
#include <malloc.h>
#include <sys/uio.h>

#include "tests/soak/soak.h"

enum { kClients = 16, kHangMs = 40000, kIdleMs = 3500, kSpareKiB = 4096, kSpareMappings = 100 };

atomic_long signals_sent, signals_handled, bytes_checked;
long first_cancel_ms;

// The watcher copies it, since shared memory would keep writes from being combined. The last entry is the
// main thread's, between runs.
static struct Progress {
  atomic_long since_ms;  // Zero when there is nothing to watch.
  const char* _Atomic doing;
  unsigned seed;
} * progress;

static long seconds, end_ms;
static atomic_long scenarios;

HANDLER(count_signal) { signals_handled += number == SIGRTMIN; }

static void be_client(long index) {
  struct Progress* mine = &progress[index];
  for (; (mine->since_ms = now_ms()) < end_ms; ++scenarios) run_scenario(&mine->seed, &mine->doing);
  mine->doing = "ending";
}

static void run_for(long ms) {
  end_ms = now_ms() + ms;
  progress[kClients].since_ms = end_ms;
  in_parallel(kClients, be_client);
  for (int i = 0; i < kClients; i++) progress[i].since_ms = 0;
  AWAIT(!open_connections && signals_handled == signals_sent);
}

struct Level {
  long descriptors, anonymous_descriptors, mappings, kib;
};

static struct Level measure(void) {
  malloc_trim(0);
  struct Level level = {.kib = status_field("/proc/self/status", "RssAnon")};
  DIR* folder = opendir("/proc/self/fd");
  for (struct dirent* entry; (entry = readdir(folder));) {
    char target[16] = "";
    if (readlinkat(dirfd(folder), entry->d_name, target, sizeof target - 1) < 0) continue;
    ++*(strstr(target, "anon_inode") ? &level.anonymous_descriptors : &level.descriptors);
  }
  closedir(folder);
  FILE* maps = fopen("/proc/self/maps", "r");
  for (int c; (c = getc(maps)) != EOF;) level.mappings += c == '\n';
  fclose(maps);
  return level;
}

// The second loop, with its epoll set and eventfd, may start late.
static bool is_back_to(struct Level before, struct Level now) {
  return now.descriptors == before.descriptors &&
         now.anonymous_descriptors <= before.anonymous_descriptors + 2 &&
         now.mappings <= before.mappings + kSpareMappings && now.kib <= before.kib + kSpareKiB;
}

static void soak(void) {
  signal(SIGPIPE, SIG_IGN);
  handle(SIGUSR1, count_signal, 0);
  handle(SIGRTMIN, count_signal, SA_RESTART);
  mallopt(M_ARENA_MAX, 2);
  first_cancel_ms = now_ms() + seconds * 500;
  start_server();
  const long descriptors_at_start = measure().descriptors;
  run_for(seconds * 100);
  if (seconds >= 30) sleep_ms(kIdleMs);  // Caches would otherwise raise the level and hide a leak.
  struct Level before = measure(), after;
  before.descriptors = descriptors_at_start;
  run_for(seconds * 900);
  for (long waited = 0; !is_back_to(before, after = measure()) && waited < 3 * kIdleMs; waited += 100)
    sleep_ms(100);
  printf("%ld scenarios, %ld bytes checked, %ld queued signals\n", scenarios, bytes_checked, signals_handled);
  printf("descriptors %ld -> %ld, mappings %ld -> %ld, memory %ld -> %ld KiB\n",
         before.descriptors + before.anonymous_descriptors, after.descriptors + after.anonymous_descriptors,
         before.mappings, after.mappings, before.kib, after.kib);
  fflush(stdout);
  CHECK(is_back_to(before, after));
}

static bool report_hang(pid_t child) {
  const struct iovec all = {progress, sizeof *progress * (kClients + 1)};
  CHECK(process_vm_readv(child, &all, 1, &all, 1, 0) > 0 || errno == ESRCH);
  bool hung = false;
  for (int i = 0; i <= kClients; i++) {
    const long since = progress[i].since_ms;
    if (!since || now_ms() - since < kHangMs) continue;
    fprintf(stderr, "soak: client %d hangs in: %s\n", i, progress[i].doing);
    hung = true;
  }
  return hung;
}

static void soak_in_own_group(void) {
  setpgid(0, 0);
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  soak();
}

int main(int count, char** arguments) {
  if (count != 3 || (seconds = atol(arguments[1])) <= 0)
    return fputs("Usage: soak SECONDS SEED\n", stderr), 2;
  unsigned seed = strtoul(arguments[2], NULL, 10);
  progress = calloc(kClients + 1, sizeof *progress);
  for (int i = 0; i <= kClients; i++)
    progress[i] = (struct Progress){now_ms(), "starting or ending", rand_r(&seed)};
  const pid_t child = fork_child(soak_in_own_group);
  siginfo_t ended = {0};
  while (!ended.si_pid && !report_hang(child)) {
    sleep_ms(100);
    CHECK_0(waitid(P_PID, child, &ended, WEXITED | WNOHANG | WNOWAIT));
  }
  kill(-child, SIGKILL);
  const int status = status_of(child);
  if (ended.si_pid && WIFSIGNALED(status)) fprintf(stderr, "soak: %s\n", strsignal(WTERMSIG(status)));
  return status != 0;
}
