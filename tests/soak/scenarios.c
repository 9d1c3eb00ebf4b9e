// scenarios.c: the things that a client may do with one connection.
#include "tests/soak/soak.h"

struct Client {
  struct Request request;
  unsigned* seed;
  int fd;
  uint32_t sent, received;
};

static struct Client open_client(unsigned* seed, struct Request request) {
  const int fd = CHECK_OK(socket(AF_INET, SOCK_STREAM, 0));
  // From an address of its own, so that ports in TIME_WAIT are not lost to the machine's other programs.
  const struct sockaddr_in source = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK + 1)}};
  CHECK_0(setsockopt(fd, IPPROTO_IP, IP_BIND_ADDRESS_NO_PORT, &(int){1}, sizeof(int)));
  CHECK_0(setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)));
  CHECK_0(bind(fd, (const struct sockaddr*)&source, sizeof source));
  set_option(fd, SO_SNDBUF, 32 << 10);
  CHECK_0(TEMP_FAILURE_RETRY(connect(fd, (const struct sockaddr*)&server_address, sizeof server_address)));
  request.key = rand_r(seed);
  char greeting;
  CHECK(send_all(fd, &request, sizeof request));
  CHECK_EQ(receive_some(fd, &greeting, 1, seed), 1);
  CHECK_EQ(greeting, '+');
  return (struct Client){.request = request, .seed = seed, .fd = fd};
}

static struct Request small_request(unsigned* seed) {
  return (struct Request){.size = 1 + below(seed, 8000), .is_chatty = below(seed, 3) == 0};
}

static void send_up_to(struct Client* client, uint32_t end) {
  char chunk[32768];
  while (client->sent < end) {
    uint32_t size = 0;
    while (size < sizeof chunk && client->sent < end)
      chunk[size++] = stream_byte(client->request.key, client->sent++);
    CHECK(send_all(client->fd, chunk, size));
  }
}

static void receive_up_to(struct Client* client, uint32_t end) {
  char chunk[16384];
  while (client->received < end) {
    const long size = CHECK_GE(receive_some(client->fd, chunk, sizeof chunk, client->seed), 1);
    check_stream(client->request.key, client->received, chunk, size);
    client->received += size;
  }
  CHECK_EQ(client->received, end);
}

static void finish(struct Client* client) {
  send_up_to(client, client->request.size);
  receive_up_to(client, client->request.size);
  CHECK_0(receive_some(client->fd, &(char){0}, 1, client->seed));
  CHECK_0(close(client->fd));
}

static void converse(unsigned* seed) {
  struct Client client = open_client(seed, small_request(seed));
  for (uint32_t end = 0; (end += 1 + below(seed, 600)) < client.request.size;) {
    send_up_to(&client, end);
    receive_up_to(&client, end);
  }
  finish(&client);
}

static void send_everything(long client) {
  send_up_to((struct Client*)client, ((struct Client*)client)->request.size);
}

// A writer and a reader share the socket, and each side stalls until the other has to wait.
static void stall(unsigned* seed) {
  const uint32_t size = below(seed, 600000);
  struct Client client = open_client(
      seed, (struct Request){.size = size, .is_chatty = below(seed, 4) == 0, .stall_ms = below(seed, 10)});
  const pthread_t writer = spawn_with(send_everything, (long)&client);
  sleep_ms(below(seed, 20));
  receive_up_to(&client, size);
  join(writer);
  finish(&client);
}

static void half_close(unsigned* seed) {
  struct Client client = open_client(seed, (struct Request){.size = below(seed, 8000), .awaits_close = true});
  send_up_to(&client, client.request.size);
  CHECK_0(shutdown(client.fd, SHUT_WR));
  finish(&client);
}

static void reset(unsigned* seed) {
  struct Client client =
      open_client(seed, (struct Request){.size = 8000, .is_chatty = below(seed, 2), .may_reset = true});
  send_up_to(&client, below(seed, 8000));
  if (below(seed, 2)) receive_up_to(&client, client.sent);
  set_abortive_close(client.fd);
  CHECK_0(close(client.fd));
}

static void time_out(unsigned* seed) {
  struct Client client = open_client(seed, small_request(seed));
  set_timeout(client.fd, SO_RCVTIMEO, 1 + below(seed, 4));
  CHECK_FAILS(TEMP_FAILURE_RETRY(read_byte(client.fd)), EAGAIN);
  set_timeout(client.fd, SO_RCVTIMEO, 0);
  finish(&client);
}

struct Victim {
  int fd;
  unsigned way;
  bool cleaned;
};

static void note_clean_up(void* victim) { ((struct Victim*)victim)->cleaned = true; }

static void wait_for_cancellation(long pointer) {
  struct Victim* victim = (struct Victim*)pointer;
  sem_t never;
  sem_init(&never, 0, 0);
  pthread_cleanup_push(note_clean_up, victim);
  if (victim->way == 0) TEMP_FAILURE_RETRY(read_byte(victim->fd));
  if (victim->way == 1) TEMP_FAILURE_RETRY(poll_one(victim->fd, POLLIN, kForeverMs));
  if (victim->way == 2) TEMP_FAILURE_RETRY(sem_wait(&never));
  if (victim->way == 3) sleep_ms(kForeverMs);
  pthread_cleanup_pop(0);
}

static void cancel(unsigned* seed) {
  if (now_ms() < first_cancel_ms) return;
  struct Client client = open_client(seed, small_request(seed));
  struct Victim victim = {.fd = client.fd, .way = below(seed, 4)};
  const pthread_t thread = spawn_with(wait_for_cancellation, (long)&victim);
  if (below(seed, 4)) usleep(below(seed, 500));
  CHECK_0(pthread_cancel(thread));
  CHECK(join(thread) == PTHREAD_CANCELED && victim.cleaned);
  finish(&client);
}

// SIGUSR1 interrupts calls. SIGRTMIN restarts them, and queues, so each one sent must be handled.
static void send_signals(unsigned* seed) {
  struct Client client = open_client(seed, small_request(seed));
  const pthread_t writer = spawn_with(send_everything, (long)&client);
  const int error = pthread_kill(writer, SIGUSR1);
  CHECK(!error || error == ESRCH);
  CHECK_0(kill(getpid(), SIGUSR1));
  ++signals_sent;
  CHECK_0(sigqueue(getpid(), SIGRTMIN, (union sigval){0}));
  join(writer);
  PESTERED(receive_up_to(&client, client.request.size); usleep(below(seed, 4000)));
  finish(&client);
}

static void compute(unsigned* seed) {
  static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
  static volatile bool inside;
  CHECK_0(pthread_mutex_lock(&mutex));
  CHECK(!inside);
  inside = true;
  const long end = clock_us(CLOCK_MONOTONIC) + below(seed, 12000);
  while (clock_us(CLOCK_MONOTONIC) < end) {
  }
  inside = false;
  CHECK_0(pthread_mutex_unlock(&mutex));
}

static void peek_through(int copy) {
  recv(copy, &(char){0}, 1, MSG_PEEK | MSG_DONTWAIT);
  CHECK_0(close(copy));
}

void interlude(int fd, unsigned* seed) {
  const unsigned way = below(seed, 400);
  if (way == 0) usleep(below(seed, 500));
  if (way == 1 && below(seed, 20) == 0) compute(seed);
  if (way == 2) peek_through(CHECK_OK(dup(fd)));
  if (way == 3) peek_through(pass_through_socket(fd));
  if (way == 4) set_tcp_option(fd, TCP_CORK, 1), set_tcp_option(fd, TCP_CORK, 0);
  if (way == 5) queued_bytes(fd, FIONREAD);
  if (way == 6) sched_yield();
}

// A child writes the request in pieces and ends at once, in one of several ways.
static void write_and_die(unsigned* seed) {
  struct Client client = open_client(seed, (struct Request){.size = 1000, .is_chatty = below(seed, 2)});
  const unsigned way = below(seed, 4);
  const pid_t child = CHECK_OK(fork());
  if (!child) {
    CHECK_OK(dup2(client.fd, 3));
    closefrom((client.fd = 3) + 1);
    set_limit(RLIMIT_CORE, 0);
    start_runtime();
    while (client.sent < client.request.size) send_up_to(&client, client.sent + 20);
    if (way == 0) kill(getpid(), SIGKILL);
    if (way == 1) abort();
    if (way == 2) execl("/bin/true", "true", NULL);
    _exit(0);
  }
  CHECK_EQ(status_of(child) & 0x7f, way == 0 ? SIGKILL : way == 1 ? SIGABRT : 0);
  client.sent = client.request.size;
  finish(&client);
}

static void fork_client(unsigned* seed) {
  unsigned child_seed = rand_r(seed);
  const pid_t child = CHECK_OK(fork());
  if (!child) {
    closefrom(3);
    (below(&child_seed, 2) ? converse : cancel)(&child_seed);
    _exit(0);
  }
  CHECK_SUCCEEDS(child);
}

static const struct {
  const char* name;
  void (*run)(unsigned*);
  unsigned percent;
} kScenarios[] = {
    {"converse", converse, 29},     {"stall", stall, 8},
    {"half-close", half_close, 12}, {"reset", reset, 15},
    {"timeout", time_out, 8},       {"cancel", cancel, 12},
    {"signals", send_signals, 12},  {"compute", compute, 1},
    {"fork", fork_client, 2},       {"write and die", write_and_die, 1},
};

void run_scenario(unsigned* seed, const char* _Atomic* name) {
  int chosen = 0;
  for (unsigned roll = below(seed, 100); roll >= kScenarios[chosen].percent;)
    roll -= kScenarios[chosen++].percent;
  *name = kScenarios[chosen].name;
  kScenarios[chosen].run(seed);
}
