// Blocking calls in coroutines. Their peers are coroutines of the same thread, so a call that blocked
// the thread would never return.
#include <arpa/inet.h>
#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <thread>
#include <vector>

#include "tests/library/fixture.h"

namespace {

struct Listener {
  Listener() {
    socklen_t size = sizeof address;
    EXPECT_EQ(bind(fd, generic(), size) | listen(fd, 128) | getsockname(fd, generic(), &size), 0);
  }
  ~Listener() { close(fd); }
  sockaddr* generic() { return reinterpret_cast<sockaddr*>(&address); }
  int dial() {
    const int client = socket(AF_INET, SOCK_STREAM, 0);
    EXPECT_EQ(connect(client, generic(), sizeof address), 0);
    return client;
  }

  int fd = socket(AF_INET, SOCK_STREAM, 0);
  sockaddr_in address = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}, {}};
};

// Two connected sockets: TCP by default, or else Unix ones.
struct Pair {
  Pair() {
    Listener listener;
    far = listener.dial();
    near = accept(listener.fd, nullptr, nullptr);
  }
  explicit Pair(int type) {
    int ends[2];
    EXPECT_EQ(socketpair(AF_UNIX, type, 0, ends), 0);
    near = ends[0];
    far = ends[1];
  }
  ~Pair() {
    close(near);
    close(far);
  }

  int near = -1;
  int far = -1;
};

void put(int fd, const std::string& text) {
  EXPECT_EQ(write(fd, text.data(), text.size()), static_cast<ssize_t>(text.size()));
}

std::string text_of(const char* data, ssize_t count) {
  return count < 0 ? strerrorname_np(errno) : std::string(data, count);
}

// The size is hidden from the compiler, which therefore calls __read_chk.
std::string get(int fd) {
  char buffer[64];
  const volatile size_t size = sizeof buffer;
  return text_of(buffer, read(fd, buffer, size));
}

TEST_P(AnyStack, AcceptConnectReadAndWholeWritesYield) {
  Listener listener;
  const std::string message(size_t{8} << 20, 'x');
  size_t received = 0;
  spawn([&] {
    const int client = accept(listener.fd, nullptr, nullptr);
    std::vector<char> buffer(1 << 16);
    for (ssize_t count; (count = recv(client, buffer.data(), buffer.size(), 0)) > 0;) received += count;
    close(client);
  });
  spawn([&] {
    const int server = listener.dial();
    put(server, message);
    EXPECT_FALSE(fcntl(server, F_GETFL) & O_NONBLOCK);
    close(server);
  });
  co_run();
  EXPECT_EQ(received, message.size());
}

TEST_F(Library, EverySleepYieldsOnlyWhileTheHooksAreOn) {
  const timespec span = {0, 1000};
  const Body sleeps[] = {[] { usleep(1); },
                         [] { sleep(0); },
                         [] { poll(nullptr, 0, 1); },
                         [&] { nanosleep(&span, nullptr); },
                         [&] { clock_nanosleep(CLOCK_MONOTONIC, 0, &span, nullptr); },
                         [&] { ppoll(nullptr, 0, &span, nullptr); },
                         [] {
                           timeval left = {0, 1};
                           select(0, nullptr, nullptr, nullptr, &left);
                           EXPECT_EQ(left.tv_usec, 0);
                         }};
  for (const Body& pause : sleeps) {
    trace.clear();
    stCoRoutine_t* co = start([&] {
      co_disable_hook_sys();
      pause();
      trace += co_is_enable_sys_hook() ? '?' : 'a';
      co_enable_hook_sys();
      pause();
      trace += co_is_enable_sys_hook() ? 'c' : '?';
    });
    trace += co_is_enable_sys_hook() ? '?' : 'b';
    co_join(co, nullptr);
    EXPECT_EQ(trace, "abc");
  }
}

TEST_P(AnyStack, PollAndSelectWaitOnManyDescriptors) {
  std::array<Pair, 100> pairs;
  std::vector<pollfd> questions;
  fd_set set{};
  for (const Pair& pair : pairs) {
    questions.push_back({pair.near, POLLIN, 0});
    FD_SET(pair.near, &set);
  }
  spawn([&] {
    co_disable_hook_sys();
    EXPECT_EQ(co_poll(co_get_epoll_ct(), questions.data(), questions.size(), -1), 1);
  });
  spawn([&] { EXPECT_EQ(select(FD_SETSIZE, &set, nullptr, nullptr, nullptr), 1); });
  spawn([&] { put(pairs[70].far, "x"); });
  co_run();
  EXPECT_EQ(questions[70].revents, POLLIN);
  EXPECT_TRUE(FD_ISSET(pairs[70].near, &set));
}

TEST_F(Library, PollYieldsOnATerminal) {
  const int master = posix_openpt(O_RDWR | O_NOCTTY);
  ASSERT_EQ(unlockpt(master), 0);
  pollfd question = {open(ptsname(master), O_RDWR | O_NOCTTY), POLLIN, 0};
  spawn([&] { EXPECT_EQ(poll(&question, 1, -1), 1); });
  spawn([&] { put(master, "line\n"); });
  co_run();
  for (const int fd : {question.fd, master}) close(fd);
}

TEST_F(Library, OnlyTheProgramsOwnFlagsAndTimeoutsEndARead) {
  const Pair patient, flagged, controlled, timed;
  int on = 1;
  const timeval brief = {0, 1000};
  fcntl(flagged.near, F_SETFL, O_NONBLOCK);
  ioctl(controlled.near, FIONBIO, &on);
  setsockopt(timed.near, SOL_SOCKET, SO_RCVTIMEO, &brief, sizeof brief);
  spawn([&] { EXPECT_EQ(get(patient.near), "late"); });
  spawn([&] {
    for (const int fd : {flagged.near, controlled.near, timed.near}) EXPECT_EQ(get(fd), "EAGAIN");
    co_sleep(1100);  // libco gives up after a second.
    put(patient.far, "late");
  });
  co_run();
}

TEST_P(AnyStack, SeveralWaitOnOneDescriptorOfAHighNumber) {
  const Pair pair(SOCK_DGRAM);
  const int high = fcntl(pair.near, F_DUPFD, 900);
  for (int i = 0; i < 3; ++i) spawn([&] { trace += get(high); });
  spawn([&] {
    for (const char* text : {"a", "b", "c"}) put(pair.far, text);
  });
  co_run();
  EXPECT_EQ(trace, "abc");
  close(high);
}

TEST_P(AnyStack, CallsThatNoEdgeAnnouncesStillYield) {
  const Pair datagrams(SOCK_DGRAM), peeked, marked;
  const int mark = 4;
  setsockopt(marked.near, SOL_SOCKET, SO_RCVLOWAT, &mark, sizeof mark);
  spawn([&] {
    for (int i = 0; i < 1000; ++i) put(datagrams.far, std::to_string(i));
  });
  spawn([&] {
    char buffer[4];
    EXPECT_EQ(text_of(buffer, recv(peeked.near, buffer, sizeof buffer, MSG_PEEK | MSG_WAITALL)), "abcd");
  });
  spawn([&] { EXPECT_EQ(get(marked.near), "abcd"); });
  spawn([&] {
    for (const char* half : {"ab", "cd"}) {
      co_sleep(10);
      for (const int fd : {peeked.far, marked.far}) put(fd, half);
    }
    for (int i = 0; i < 1000; ++i) ASSERT_EQ(get(datagrams.near), std::to_string(i));
  });
  co_run();
}

TEST_F(Library, ABusyCallerGivesWayOnlyOnTheLoop) {
  const int sink = open("/dev/null", O_WRONLY);
  co_release(start([&] {
    for (int i = 0; i < 200; ++i) put(sink, "x");
    trace += 'a';
  }));
  spawn([&] {
    while (trace == "a") put(sink, "x");
  });
  spawn([&] { trace += 'b'; });
  co_run();
  EXPECT_EQ(trace, "ab");
  close(sink);
}

TEST_P(AnyStack, APollThatIsAlwaysReadyGivesWayToItsResumer) {
  const Pair pair;
  int polls = 0;
  stCoRoutine_t* co = start([&] {
    pollfd question = {pair.near, POLLOUT, 0};
    for (int i = 0; i < 200; ++i) poll(&question, 1, 0);
    while (polls < 200) polls += poll(&question, 1, 1000);
  });
  EXPECT_LT(polls, 200);
  EXPECT_EQ(co_join(co, nullptr), 0);
  EXPECT_EQ(polls, 200);
}

TEST_P(AnyStack, ResumingAWaiterEndsItsWaitAndReleasingOneTakesNoData) {
  const Pair pair;
  stCoRoutine_t* co = start([&] {
    pollfd question = {pair.near, POLLIN, 0};
    trace += std::to_string(co_poll(nullptr, &question, 1, -1));
    for (;;) trace += get(pair.near);
  });
  co_resume(co);
  co_resume(co);
  put(pair.far, "kept");
  co_release(co);
  EXPECT_EQ(trace, "0EINTR");
  EXPECT_EQ(get(pair.near), "kept");
}

TEST_F(Library, AReaderNeverGetsTheNextOwnerOfItsNumber) {
  using Close = void (*)(int);
  const std::pair<Close, const char*> ways[] = {{[](int fd) { close(fd); }, "old"},
                                                {[](int fd) { fclose(fdopen(fd, "r")); }, "old"},
                                                {[](int fd) { syscall(SYS_close, fd); }, "EBADF"}};
  for (const auto& [close_it, expected] : ways) {
    Pair first;
    stCoRoutine_t* reader = start([&] { trace = get(first.near); });
    Listener listener;
    const int next_client = listener.dial();
    put(next_client, "new");
    close_it(first.near);
    // Lower numbers may be free too.
    std::vector<int> fillers;
    while (fillers.emplace_back(open("/dev/null", O_RDONLY)) != first.near) continue;
    syscall(SYS_close, std::exchange(fillers.back(), next_client));
    ASSERT_EQ(accept(listener.fd, nullptr, nullptr), first.near);
    put(first.far, "old");
    co_join(reader, nullptr);
    EXPECT_EQ(trace, expected);
    for (const int fd : fillers) close(fd);
  }
}

// Leaves a record that says: a TCP socket, watched already, with nothing to read.
int leave_stale_record(int flags) {
  Pair pair;
  pollfd question = {pair.near, POLLIN, 0};
  fcntl(pair.near, F_SETFL, flags);
  EXPECT_EQ(poll(&question, 1, 1), 0);
  char byte = 0;
  EXPECT_EQ(recv(pair.near, &byte, 1, MSG_DONTWAIT), -1);
  return std::exchange(pair.near, -1);
}

TEST_F(Library, AStaleRecordNeitherHangsNorMisleads) {
  for (int choice = 0; choice < 16; ++choice) {
    spawn([this, choice] {
      const bool is_pipe = choice & 1, was_nonblocking = choice & 2, is_nonblocking = choice & 4;
      int ends[2];
      ASSERT_EQ(is_pipe ? pipe(ends) : socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
      fcntl(ends[0], F_SETFL, is_nonblocking ? O_NONBLOCK : 0);
      const int fd = leave_stale_record(was_nonblocking ? O_NONBLOCK : 0);
      syscall(SYS_dup3, ends[0], fd, 0);
      const bool polls = choice & 8, expects_data = polls || !is_nonblocking;
      if (expects_data) spawn([to = ends[1]] { put(to, "data"); });
      pollfd question = {fd, POLLIN, 0};
      EXPECT_TRUE(!polls || poll(&question, 1, -1) == 1) << choice;
      EXPECT_EQ(get(fd), expects_data ? "data" : "EAGAIN") << choice;
      for (const int each : {fd, ends[0], ends[1]}) close(each);
    });
  }
  co_run();
}

TEST_F(Library, TheLoopSurvivesADaemonThatClosesEverything) {
  const auto daemonise = [&] {
    stCoRoutine_t* sleeper = start([] { co_sleep(1); });
    closefrom(3);
    for (int fd = 3; fd < 5000; ++fd) close(fd);
    _exit(co_join(sleeper, nullptr));
  };
  EXPECT_EXIT(daemonise(), testing::ExitedWithCode(0), "");
}

int status_of(pid_t child) {
  int status = -1;
  waitpid(child, &status, 0);
  return status;
}

TEST_P(AnyStack, AForkedChildKeepsItsWaitersOnALoopOfItsOwn) {
  const Pair pair;
  stCoRoutine_t* reader = start([&] { trace += get(pair.near); });
  stCoRoutine_t* sleeper = start([&] {
    co_sleep(20);
    put(pair.far, "x");
  });
  const pid_t child = fork();
  EXPECT_TRUE(child == 0 || status_of(child) == 0);
  co_join(reader, nullptr);
  co_join(sleeper, nullptr);
  if (child == 0) _exit(trace == "x" ? 0 : 1);
  EXPECT_EQ(trace, "x");
}

// Each client is answered only after its server has gone back to accept, so one that blocked there hangs.
TEST_F(Library, ThreadsAndProcessesShareABlockingListener) {
  Listener listener;
  const auto serve = [](void* shared) -> void* {
    const auto answer = [](void* client) -> void* {
      co_sleep(1);
      close(static_cast<int>(reinterpret_cast<intptr_t>(client)));
      return nullptr;
    };
    for (intptr_t client; (client = co_accept(static_cast<Listener*>(shared)->fd, nullptr, nullptr)) >= 0;) {
      co_spawn(nullptr, nullptr, answer, reinterpret_cast<void*>(client));
    }
    return nullptr;
  };
  const auto run_server = [&] { return co_spawn(nullptr, nullptr, serve, &listener) | co_run(); };
  const pid_t child = fork();
  if (child == 0) {
    alarm(30);
    _exit(run_server());
  }
  const std::jthread first(run_server), second(run_server);
  for (int i = 0; i < 200; ++i) {
    const int client = listener.dial();
    EXPECT_EQ(get(client), "");
    close(client);
  }
  shutdown(listener.fd, SHUT_RDWR);
  EXPECT_EQ(status_of(child), 0);
}

}  // namespace
