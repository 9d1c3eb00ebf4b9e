// A thread-per-connection echo server on a free port. Each argument starts a thread of that name,
// and a number starts so many sleepers.
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/sem.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "tests/servers/iterative/listen.h"

#define FRAME __attribute__((noipa))

static pthread_mutex_t first_lock = PTHREAD_MUTEX_INITIALIZER, second_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t both_locked;
static volatile unsigned long progress;

static pthread_t start(void* (*body)(void*), void* argument) {
  pthread_attr_t small;
  pthread_attr_init(&small);
  pthread_attr_setstacksize(&small, 256 << 10);
  pthread_t thread;
  if (pthread_create(&thread, &small, body, argument)) abort();
  return thread;
}

static inline __attribute__((always_inline)) ssize_t next_request(int fd, char* buffer, size_t size) {
  return read(fd, buffer, size);  // the parked line
}

FRAME static void crash(const char* how) {
  if (*how == 'A') abort();
  *(volatile char*)(progress & 1) = 0;
}

FRAME static void* serve(void* argument) {
  const int fd = (int)(long)argument;
  pthread_detach(pthread_self());
  pthread_setname_np(pthread_self(), "client");
  char buffer[64];
  for (ssize_t size; (size = next_request(fd, buffer, sizeof buffer)) > 0;) {
    if (*buffer == '!') crash(buffer + 1);
    if (write(fd, buffer, size) != size) break;
  }
  close(fd);
  return NULL;
}

FRAME static void sleeper(void) { sleep(1000); }

FRAME static void long_sleeper(void) { sleep(INT_MAX); }

FRAME static void timed_waiter(void) {
  static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
  static pthread_cond_t never = PTHREAD_COND_INITIALIZER;
  const struct timespec deadline = {time(NULL) + 500, 0};
  pthread_mutex_lock(&mutex);
  pthread_cond_timedwait(&never, &mutex, &deadline);
}

FRAME static void lock_both(pthread_mutex_t* one, pthread_mutex_t* other) {
  pthread_mutex_lock(one);
  pthread_barrier_wait(&both_locked);
  pthread_mutex_lock(other);
}

FRAME static void forwards(void) { lock_both(&first_lock, &second_lock); }

FRAME static void backwards(void) { lock_both(&second_lock, &first_lock); }

FRAME static void spinner(void) {
  for (;;) ++progress;
}

// Mostly in the runtime, or in libc's rewritten code.
FRAME static void caller(void) {
  for (;;) progress += getppid();
}

FRAME static void file_locker(void) {
  if (flock(open("lock", O_RDWR | O_CREAT, 0600), LOCK_EX) || flock(open("lock", O_RDWR), LOCK_EX)) abort();
}

FRAME static void trapper(void) {
  long result = SYS_pause;
  __asm__ volatile("syscall" : "+a"(result) : : "rcx", "r11", "memory");
}

FRAME static void handler(int signal) { sleep(1000 + signal); }

FRAME static void signalled(void) {
  signal(SIGUSR1, handler);
  raise(SIGUSR1);
}

// Computes until the file "go" starts with a 1, then makes a call that signal(7) says a stop fails with
// EINTR.
FRAME static void fragile(void) {
  volatile char* go = mmap(NULL, 1, PROT_READ, MAP_SHARED, open("go", O_RDONLY), 0);
  const int set = semget(IPC_PRIVATE, 1, 0600);
  printf("semaphore %d\n", set);
  while (*go != '1') ++progress;
  semtimedop(set, &(struct sembuf){0, -1, 0}, 1, &(struct timespec){0, 500000000});
  printf("result %s\n", strerrorname_np(errno));
}

FRAME static void recurse(int depth) {
  if (depth > 0) recurse(depth - 1);
  sleep(1000);
}

FRAME static void deep(void) { recurse(2000); }

FRAME static void ticker(void) {
  for (;;) usleep(1000);
}

FRAME static void robust(void) {
  pthread_mutex_t* mutex =
      mmap(NULL, sizeof(pthread_mutex_t), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  pthread_mutexattr_t attributes;
  pthread_mutexattr_init(&attributes);
  pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
  pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
  pthread_mutex_init(mutex, &attributes);
  pthread_mutex_lock(mutex);
}

FRAME static void confined(void) { prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); }

// As a just-in-time compiler would, where it has had other code before.
FRAME static void generated(void) {
  void* code = mmap(NULL, 2, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  memcpy(code, "\xeb\xfe", 2);  // a jump to itself
  char path[64];
  snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
  dprintf(open(path, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW, 0600),
          "%p 10 old\nnonsense\n%p 2 Generated::spin (int)\n", code, code);
  ((void (*)(void))code)();
}

static void* do_nothing(void* unused) { return unused; }

FRAME static void breeder(void) {
  for (;;) pthread_join(start(do_nothing, NULL), NULL);
}

static void* play(void* name);

FRAME static void joiner(void) { pthread_join(start(play, "joined"), NULL); }

#define ROLE(name) \
  { #name, name }
static const struct {
  const char* name;
  void (*body)(void);
} roles[] = {ROLE(long_sleeper), ROLE(timed_waiter), ROLE(forwards),    ROLE(backwards), ROLE(spinner),
             ROLE(caller),       ROLE(trapper),      ROLE(file_locker), ROLE(signalled), ROLE(fragile),
             ROLE(deep),         ROLE(joiner),       ROLE(ticker),      ROLE(breeder),   ROLE(robust),
             ROLE(confined),     ROLE(generated)};

static void* play(void* name) {
  pthread_setname_np(pthread_self(), name);
  for (size_t i = 0; i < sizeof roles / sizeof *roles; i++) {
    if (strcmp(name, roles[i].name) == 0) roles[i].body();
  }
  sleeper();
  return NULL;
}

static void require_few_kernel_threads(void) {
  // The folder has a link for each kernel thread, whatever its listing shows.
  struct stat tasks;
  if (stat("/proc/self/task", &tasks) != 0 || tasks.st_nlink > 400) abort();
}

int main(int argc, char** argv) {
  setlinebuf(stdout);
  pthread_barrier_init(&both_locked, NULL, 2);
  const int listener = listen_on("0");
  for (int i = 1; i < argc; i++) {
    const int sleepers = atoi(argv[i]);
    if (sleepers == 0) start(play, argv[i]);
    for (int n = 1; n <= sleepers; n++) {
      start(play, "sleeper");
      if (n % 500 == 0) require_few_kernel_threads();
    }
  }
  for (;;) start(serve, (void*)(long)accept(listener, NULL, NULL));
}
