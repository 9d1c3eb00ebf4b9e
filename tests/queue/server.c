// A small HTTP server that counts its clients, and so cannot overlap. Each word on the command line gives it
// one of the habits of real servers. It prints a port or a path for each listener.
#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/sendfile.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/uio.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

enum { kLarge = 8 << 20, kTimeoutMs = 600 };

static char** words;
static int listeners[2], listener_count, epoll_set, signal_fd, client, last_error;
static int* served;  // shared between pre-forked workers
static FILE *in, *out;
static char large[kLarge];
static volatile sig_atomic_t is_stopping, is_awaiting_line;

static int has(const char* word) {
  for (char** each = words; *each; ++each) {
    if (strcmp(*each, word) == 0) return 1;
  }
  return 0;
}

static void check(int is_right, const char* what) {
  if (is_right) return;
  perror(what);
  exit(3);
}

static void on_signal(int signal) {
  is_stopping |= signal != SIGALRM || has("idle_alarm") || has("lifetime");
  if (has("closes_listener")) close(listeners[0]);
  if (has("beats_to_client") && is_awaiting_line) is_awaiting_line = write(client, "news", 4) < 0;
}

// With "ticks" a timeout only wakes it, and with "deadline" it then looks at the clock.
static int wait_for(short events) {
  struct pollfd entry = {client, events, 0};
  struct timeval began, now;
  if (has("edge_room") && events == POLLOUT) {
    struct epoll_event event = {EPOLLOUT | EPOLLET, {0}};
    epoll_ctl(epoll_set, EPOLL_CTL_DEL, listeners[0], NULL),
        epoll_ctl(epoll_set, EPOLL_CTL_ADD, client, &event);
    return epoll_wait(epoll_set, &event, 1, -1) == 1;
  }
  gettimeofday(&began, NULL);
  while (poll(&entry, 1, has("ticks") ? 50 : has("poll_timeout") ? kTimeoutMs : -1) != 1) {
    gettimeofday(&now, NULL);
    if (has("watches") && access("news", F_OK) == 0) return write(client, "news", 4) < 0;
    if (!has("ticks") || (has("deadline") && now.tv_sec - began.tv_sec > 1)) return 0;
  }
  return 1;
}

static int next_byte(void) {
  unsigned char byte = 0;
  if (in) return fgetc(in);
  if ((has("poll_timeout") || has("ticks")) && !wait_for(POLLIN)) return errno = EAGAIN, EOF;
  ssize_t count = 0;
  while ((count = read(client, &byte, 1)) < 0 && has(errno == EAGAIN  ? "nonblocking_client"
                                                     : errno == EINTR ? "retries"
                                                                      : ""))
    wait_for(POLLIN);
  if (count == 0) errno = 0;
  return count == 1 ? byte : EOF;
}

static int read_line(char* line, size_t size) {
  for (size_t used = 0; used + 1 < size; line[used] = '\0') {
    const int byte = next_byte();
    if (byte == EOF) return 0;
    if (byte == '\n') return line[used - (used != 0 && line[used - 1] == '\r')] = '\0', 1;
    line[used++] = (char)byte;
  }
  return 0;
}

static void put(const char* bytes, size_t size) {
  if (out) fwrite(bytes, 1, size, out);
  while (size != 0 && !out) {
    struct iovec parts[] = {{(char*)bytes, size / 3}, {(char*)bytes + size / 3, size - size / 3}};
    const ssize_t count = has("writev") ? writev(client, parts, 2) : write(client, bytes, size);
    if (count < 0 && errno == EAGAIN && has("nonblocking_client") && wait_for(POLLOUT)) continue;
    if (count < 0) last_error = errno;
    if (count < 0) return;
    check((size_t)count == size || has("nonblocking_client") || has("forgiving"),
          "a blocking write was short");
    bytes += count, size -= count;
  }
}

static void say(const char* text) { put(text, strlen(text)); }

static void say_number(int number) {
  char text[16];
  snprintf(text, sizeof text, "%d\n", number);
  say(text);
}

static void send_large(void) {
  if (!has("sendfile")) return put(large, kLarge);
  const int file = memfd_create("large", 0);
  off_t offset = 0;
  check(write(file, large, kLarge) == kLarge && sendfile(client, file, &offset, kLarge) == kLarge,
        "sendfile");
  close(file);
}

static int echo_body(size_t size) {
  static char body[4 << 20];
  for (size_t i = 0; i < size; ++i) {
    const int byte = next_byte();
    if (byte == EOF) return 0;
    body[i] = (char)byte;
  }
  return put(body, size), 1;
}

static int count_input(void) {
  int total = 0;
  for (ssize_t count = 0; wait_for(POLLIN) && (count = read(client, large, kLarge)) > 0;) total += (int)count;
  return total;
}

// Each of these comes after a reply that may still be on its way.
static void follow_with(const char* what) {
  char line[64];
  if (strcmp(what, "child") == 0) {
    if (fork() == 0) dup2(client, 1), execlp("printf", "printf", "end", NULL);
    wait(NULL);
  }
  if (strcmp(what, "dprintf") == 0) dprintf(client, "%s", "end");
  if (strcmp(what, "duplicate") == 0) {
    const int copy = dup(client);
    check(write(copy, "end", 3) == 3 && close(copy) == 0, "duplicate");
  }
  if (strcmp(what, "read") == 0 && read_line(line, sizeof line)) say(line);
  if (strcmp(what, "shutdown") == 0) shutdown(client, SHUT_WR), read_line(line, sizeof line);
  if (strcmp(what, "ack") == 0) alarm(1), say(read_line(line, sizeof line) ? line : "late"), alarm(0);
  if (strcmp(what, "duplex") == 0) say_number(count_input());
  if (strcmp(what, "crash") == 0) raise(SIGKILL);
  if (strcmp(what, "abort") == 0) setsockopt(client, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0}, 8);
  if (strcmp(what, "exit") == 0) exit(0);
  if (strcmp(what, "exec") == 0) dup2(client, 1), execlp("printf", "printf", "end", NULL);
}

static void serve(const struct sockaddr_in* peer) {
  char line[256], path[64] = "";
  size_t length = 0;
  int is_chunked = 0;
  const int number = __atomic_add_fetch(served, 1, __ATOMIC_RELAXED);
  if (has("greets") || (has("greets_a_host") && ntohl(peer->sin_addr.s_addr) != INADDR_LOOPBACK))
    say("hello\n");
  if (has("busy")) {
    const int lock = open("lock", O_RDWR | O_CREAT, 0600);
    flock(lock, LOCK_EX), close(lock), waitpid(-1, NULL, WNOHANG), usleep(1000);
  }
  if (has("logs")) {
    FILE* log = fopen("log", "a");
    fprintf(log, "%d\n", number);
    fclose(log);
  }
  is_awaiting_line = number > 12;
  if (!read_line(line, sizeof line)) {
    last_error = errno;
    if (errno == EAGAIN || (errno == EINTR && !is_stopping)) say("too slow\n");
    return;
  }
  if (sscanf(line, "%*s %63s HTTP/", path) != 1 || !strstr(line, " HTTP/")) return say_number(number);
  while (read_line(line, sizeof line) && line[0] != '\0') {
    sscanf(line, "Content-Length: %zu", &length);
    is_chunked |= strcmp(line, "Transfer-Encoding: chunked") == 0;
    if (strcmp(line, "Expect: 100-continue") == 0) say("continue\n");
  }
  if (strcmp(path, "/count") == 0) say_number(number);
  if (strcmp(path, "/error") == 0) say_number(last_error);
  if (strcmp(path, "/pid") == 0) say_number(getpid());
  if (strcmp(path, "/port") == 0) say_number(ntohs(peer->sin_port));
  if (strcmp(path, "/flags") == 0)
    say_number(client << 20 | fcntl(client, F_GETFD) << 19 | fcntl(client, F_GETFL));
  if (strcmp(path, "/refuse") == 0) say("too large\n");
  if (strcmp(path, "/wait") == 0) say_number(waitpid(-1, NULL, WNOHANG));
  if (strcmp(path, "/unshim") == 0)
    say("ok\n"), close(client), execle("/proc/self/exe", "server", "inherits", NULL, NULL);
  if (strcmp(path, "/drop") == 0) say_number(setuid(65534));
  if (strcmp(path, "/fill") == 0) {
    while (open("/dev/null", O_RDONLY) >= 0) continue;
    say("full\n");
  }
  if (strcmp(path, "/room") == 0) {
    int copies[256], count = 0;
    while (count < 256 && (copies[count] = open("/dev/null", O_RDONLY)) >= 0) ++count;
    for (int i = 0; i < count; ++i) close(copies[i]);
    say_number(count);
  }
  if (strncmp(path, "/large", 6) == 0) send_large(), follow_with(path + 6 + (path[6] != '\0'));
  if (strcmp(path, "/echo") == 0) echo_body(length);
  while (is_chunked && read_line(line, sizeof line) && echo_body(length = strtoul(line, NULL, 16)))
    is_chunked = read_line(line, sizeof line) && length != 0;
}

// Each listener that has had an edge is accepted from until it is empty.
static struct epoll_event edges[2];
static int edge_count;

static int next_by_edge(void) {
  if (edge_count <= 0) edge_count = epoll_wait(epoll_set, edges, 2, -1);
  return edge_count > 0 ? edges[edge_count - 1].data.fd : -1;
}

// Returns a listener that is ready, or -1.
static int choose_listener(void) {
  if (has("poll")) {
    struct pollfd entries[] = {{listeners[0], POLLIN, 0}, {listeners[listener_count - 1], POLLIN, 0}};
    const int count = poll(entries, listener_count, has("idles_out") ? 1000 : 200);
    if (count == 0 && has("reports")) printf("%d\n", getpid()), fflush(stdout);
    if (count == 0 && has("idles_out") && *served != 0) exit(0);
    return count <= 0 || is_stopping ? -1 : entries[entries[0].revents == 0].fd;
  }
  if (has("ppoll") || has("signalfd")) {
    struct pollfd entries[] = {{listeners[0], POLLIN, 0}, {signal_fd, POLLIN, 0}};
    sigset_t none;
    sigemptyset(&none);
    ppoll(entries, 1 + has("signalfd"), NULL, has("ppoll") ? &none : NULL);
    is_stopping |= entries[1].revents != 0;
    return is_stopping ? -1 : listeners[0];
  }
  if (has("select")) {
    fd_set set;
    FD_ZERO(&set);
    for (int i = 0; i < listener_count; ++i) FD_SET(listeners[i], &set);
    const int count = select(FD_SETSIZE, &set, NULL, NULL, NULL);
    check(count >= 0 || FD_ISSET(listeners[0], &set), "a select that failed changed its set");
    if (count <= 0) return -1;
    // Some interpreters ask again.
    struct pollfd entry = {listeners[!FD_ISSET(listeners[0], &set)], POLLIN, 0};
    check(poll(&entry, 1, 0) == 1 || has("workers"), "readiness did not last");
    return entry.fd;
  }
  struct epoll_event event = {0, {.fd = listeners[0]}};
  if ((has("epoll") || has("oneshot")) && epoll_wait(epoll_set, &event, 1, -1) != 1) return -1;
  if (has("edge")) return next_by_edge();
  event.events = EPOLLIN | EPOLLONESHOT;
  if (has("oneshot")) epoll_ctl(epoll_set, EPOLL_CTL_MOD, event.data.fd, &event);
  return event.data.fd;
}

static void work(int most) {
  while (!is_stopping && most != 0) {
    struct sockaddr_in peer = {0};
    socklen_t size = sizeof peer;
    const int listener = choose_listener();
    if (listener < 0) continue;
    if (has("relay") && *served == 14 && most < 0) return;  // with a client announced
    if (has("guards")) signal(SIGTERM, SIG_DFL);
    if (has("idle_alarm") && *served >= 12) alarm(1);
    client = accept4(listener, (struct sockaddr*)&peer, &size, has("nonblocking_client") ? SOCK_NONBLOCK : 0);
    if (has("idle_alarm")) alarm(0);
    if (has("guards")) signal(SIGTERM, on_signal);
    if (has("lifetime") && client >= 0 && *served == 12) alarm(1);
    if (client < 0 && errno == EAGAIN && has("edge") && edge_count-- > 0) continue;
    check(client >= 0 || errno == EINTR || has("workers"), "accept");
    if (client < 0) continue;
    if (has("checks_after") && is_stopping) break;
    const struct timeval limit = {0, kTimeoutMs * 1000};
    if (has("read_timeout")) setsockopt(client, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit);
    if (has("write_timeout")) setsockopt(client, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof limit);
    if (has("low_water")) setsockopt(client, SOL_SOCKET, SO_RCVLOWAT, &(int){2}, sizeof(int));
    if (has("alarm")) alarm(1);
    if (has("stdio")) in = fdopen(client, "r"), out = fdopen(dup(client), "w");
    const pid_t child = has("forks") ? fork() : -1;
    if (child <= 0) serve(&peer);
    if (child == 0) _exit(0);
    if (has("alarm")) alarm(0);
    in ? fclose(out), fclose(in) : close(client);
    --most;
  }
}

static void open_listener(void) {
  struct sockaddr_in inet = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}, {0}};
  struct sockaddr_in6 inet6 = {.sin6_family = AF_INET6};
  struct sockaddr_un local = {AF_UNIX, {'s', (char)('0' + listener_count)}};
  struct sockaddr* address = has("unix") ? (void*)&local : has("ipv6") ? (void*)&inet6 : (void*)&inet;
  socklen_t size = has("unix") ? sizeof local : has("ipv6") ? sizeof inet6 : sizeof inet;
  const int fd = socket(address->sa_family, SOCK_STREAM | (has("nonblocking") ? SOCK_NONBLOCK : 0), 0);
  check(bind(fd, address, size) == 0 && listen(fd, has("short_backlog") ? 5 : 4096) == 0, "listen");
  getsockname(fd, address, &size);
  has("unix") ? printf("%s ", local.sun_path) : printf("%d ", ntohs(inet.sin_port | inet6.sin6_port));
  struct epoll_event event = {
      EPOLLIN | (has("oneshot") ? EPOLLONESHOT : 0) | (has("edge") ? EPOLLET | EPOLLEXCLUSIVE : 0),
      {.fd = fd}};
  epoll_ctl(epoll_set, EPOLL_CTL_ADD, fd, &event);
  listeners[listener_count++] = fd;
}

static void* work_until_relieved(void* most) { return work((int)(long)most), NULL; }

static void* idle(void* unused) {
  for (;;) pause();
  return unused;
}

int main(int count, char** arguments) {
  words = arguments + (count > 0);
  for (size_t i = 0; i < kLarge; ++i) large[i] = (char)(i % 251);
  served = mmap(NULL, sizeof *served, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  const struct sigaction action = {.sa_handler = on_signal};
  sigaction(SIGALRM, &action, NULL);
  sigaction(SIGTERM, &action, NULL);
  if (has("graceful")) signal(SIGTERM, on_signal), signal(SIGUSR2, on_signal);
  sigset_t stop;
  sigemptyset(&stop), sigaddset(&stop, SIGTERM);
  if (has("ppoll") || has("signalfd")) sigprocmask(SIG_BLOCK, &stop, NULL);
  if (has("signalfd")) signal_fd = signalfd(-1, &stop, 0);
  if (has("forks")) signal(SIGCHLD, SIG_IGN);
  if (has("forgiving")) signal(SIGPIPE, SIG_IGN);
  const struct rlimit few = {32, has("raisable") ? 4096 : 32};
  if (has("few_descriptors")) setrlimit(RLIMIT_NOFILE, &few);
  const struct rlimit little = {96 << 20, 96 << 20};
  if (has("little_memory")) setrlimit(RLIMIT_AS, &little);
  pthread_t thread = 0;
  if (has("thread")) pthread_create(&thread, NULL, idle, NULL);
  const struct itimerval beat = {{0, 50000}, {0, 50000}};
  if (has("heartbeat")) signal(SIGALRM, on_signal), setitimer(ITIMER_REAL, &beat, NULL);
  if (has("inherits")) return listeners[listener_count++] = 4, work(-1), 0;
  epoll_set = epoll_create1(0);
  open_listener();
  if (has("two")) open_listener();
  puts("");
  fflush(stdout);
  // A process that only keeps the listener, as a service manager does.
  if (has("managed") && fork() == 0) pause();
  for (long most = -1; has("relay"); most = 1000)
    pthread_create(&thread, NULL, work_until_relieved, (void*)most), pthread_join(thread, NULL);
  if (has("locks")) {
    const int lock = open("lock", O_RDWR | O_CREAT, 0600);
    check(flock(lock, LOCK_EX) == 0 && mmap(NULL, 1, PROT_READ, MAP_PRIVATE, lock, 0) != MAP_FAILED, "lock");
  }
  if (!has("workers")) return work(-1), 0;
  if (has("replaces")) signal(SIGTERM, SIG_IGN);
  for (int running = 0; !is_stopping; --running) {
    for (; running < (has("four") ? 4 : 2); ++running) {
      if (fork() != 0) continue;
      if (has("replaces")) signal(SIGTERM, SIG_DFL);
      work(has("retire") ? 5 : -1), exit(0);
    }
    wait(NULL);
  }
}
