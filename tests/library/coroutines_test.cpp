// Switching, scheduling and misuse, through the public interface.
#include <co_routine_specific.h>
#include <dirent.h>
#include <malloc.h>
#include <sched.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <map>
#include <random>
#include <thread>
#include <vector>

#include "tests/library/fixture.h"

INSTANTIATE_TEST_SUITE_P(Shared, AnyStack, testing::Bool());

namespace {

std::string said_by(const std::function<void()>& action) {
  testing::internal::CaptureStderr();
  action();
  return testing::internal::GetCapturedStderr();
}

TEST_P(AnyStack, AYieldReturnsToWhoeverResumedAtAnyDepth) {
  int deepest = 0;
  std::function<void(int)> nest = [&](int depth) {
    stCoRoutine_t* const self = co_self();
    stCoRoutine_t* inner = create([&, depth] {
      deepest = depth;
      if (depth < 300) nest(depth + 1);
      co_yield_ct();
      ADD_FAILURE() << "nobody resumed this";
    });
    co_resume(inner);
    EXPECT_EQ(co_self(), self);
    co_release(inner);
  };
  nest(1);
  EXPECT_EQ(deepest, 300);
}

TEST_P(AnyStack, ResetStartsAgainFromAnyState) {
  stCoRoutine_t* co = create([&] {
    trace += 'a';
    co_yield_ct();
    trace += 'b';
    co_sleep(1);
    trace += 'c';
  });
  for (int resumes = 0; resumes < 3; ++resumes) {
    for (int i = 0; i < resumes; ++i) co_resume(co);
    co_reset(co);
  }
  co_resume(co);
  co_resume(co);
  co_run();
  co_reset(co);
  co_resume(co);
  co_release(co);
  EXPECT_EQ(trace, "aababca");
}

TEST_P(AnyStack, ErrnoAndExceptionsAreEachCoroutinesOwn) {
  struct Pauser {
    ~Pauser() {
      co_sleep(0);
      EXPECT_EQ(std::uncaught_exceptions(), 1);
    }
  };
  for (const int mine : {EDOM, ERANGE, EILSEQ}) {
    spawn([mine] {
      EXPECT_EQ(std::uncaught_exceptions(), 0);
      try {
        const Pauser pauser;
        throw int{mine};
      } catch (int) {
        errno = mine;
        co_sleep(1);
        EXPECT_EQ(errno, mine);
        try {
          throw;
        } catch (int thrown) {
          EXPECT_EQ(thrown, mine);
        }
      }
    });
  }
  errno = ENOTTY;
  co_run();
  EXPECT_EQ(errno, ENOTTY);
  EXPECT_FALSE(std::current_exception());
}

struct Counter {
  int value;
};
int count_early() noexcept;
const int kEarlyCount = count_early();
CO_ROUTINE_SPECIFIC(Counter, counter)
int count_early() noexcept { return ++counter->value; }

TEST_F(Library, ASpecificVariableWorksInAnEarlierStaticConstructor) {
  EXPECT_EQ(counter->value, kEarlyCount);
}

struct Large {
  char bytes[1 << 20];
};
CO_ROUTINE_SPECIFIC(Large, large)

TEST_F(Library, ASpecificVariableIsFreedWithItsCoroutine) {
  const auto heap_bytes = [] { return mallinfo2().uordblks + mallinfo2().hblkhd; };
  const size_t before = heap_bytes();
  for (int i = 0; i < 8; ++i) co_release(start([] { EXPECT_EQ(large->bytes[0]++, 0); }));
  EXPECT_LT(heap_bytes(), before + sizeof(Large));
}

TEST_P(AnyStack, SpecificValuesAreEachCoroutinesOwn) {
  pthread_key_t key = 0;
  ASSERT_EQ(pthread_key_create(&key, nullptr), 0);
  co_setspecific(key, &key);
  for (const char* mine : {"one", "two"}) {
    spawn([key, mine] {
      EXPECT_EQ(co_getspecific(key), nullptr);
      EXPECT_EQ(co_setspecific(key, mine), 0);
      EXPECT_EQ(co_setspecific(PTHREAD_KEYS_MAX - 1, mine), 0);
      EXPECT_EQ(co_setspecific(PTHREAD_KEYS_MAX, mine), EINVAL);
      ++counter->value;
      co_sleep(0);
      EXPECT_EQ(co_getspecific(key), mine);
      EXPECT_EQ(counter->value, 1);
    });
  }
  co_run();
  EXPECT_EQ(pthread_getspecific(key), &key);
  pthread_key_delete(key);
}

TEST_F(Library, StacksHaveTheSizeAskedForAndThenAGuard) {
  const auto use = [&](int asked, size_t bytes) {
    attributes.stack_size = asked;
    co_release(start([bytes] {
      volatile char here = 0;
      const uintptr_t top = reinterpret_cast<uintptr_t>(&here) - 1024;
      for (size_t depth = 0; depth < bytes; depth += 512) *reinterpret_cast<volatile char*>(top - depth) = 0;
    }));
  };
  for (const auto& [asked, size] :
       std::map<int, size_t>{{-1, 128 << 10}, {0, 128 << 10}, {INT_MAX, 8 << 20}}) {
    use(asked, size - 4096);
    EXPECT_EXIT(use(asked, size), testing::KilledBySignal(SIGSEGV), "");
  }
  use(1, 2048);
}

TEST_F(Library, SharedStacksAreHandedOutInTurnAndFreedLast) {
  attributes.share_stack = co_alloc_sharestack(2, 4096);
  std::vector<void*> frames;
  std::vector<stCoRoutine_t*> all(3);
  for (auto& co : all) co = start([&] { frames.push_back(__builtin_frame_address(0)); });
  EXPECT_NE(frames[0], frames[1]);
  EXPECT_EQ(frames[0], frames[2]);
  EXPECT_EQ(said_by([&] { EXPECT_EQ(co_free_sharestack(attributes.share_stack), -1); }),
            "coshim: co_free_sharestack: its coroutines must be released first\n");
  std::thread([&] {
    stCoRoutine_t* co = nullptr;
    const auto nothing = [](void*) -> void* { return nullptr; };
    EXPECT_NE(said_by([&] { EXPECT_EQ(co_create(&co, &attributes, nothing, nullptr), -1); }), "");
  }).join();
  for (stCoRoutine_t* co : all) co_release(co);
  EXPECT_NE(said_by([] { EXPECT_EQ(co_alloc_sharestack(0, 0), nullptr); }), "");
}

TEST_F(Library, MisuseGetsOneLineAndChangesNothing) {
  EXPECT_EQ(said_by(co_yield_ct), "coshim: co_yield_ct: the main coroutine has nobody to yield to\n");
  EXPECT_EQ(said_by([] { co_resume(nullptr); }), "coshim: co_resume: the coroutine is null\n");
  stCoRoutine_t* const main = co_self();
  stCoRoutine_t* co = start([&] {
    EXPECT_EQ(said_by([&] { co_resume(main); }), "coshim: co_resume: the coroutine is running\n");
    EXPECT_EQ(said_by([] { co_release(co_self()); }), "coshim: co_release: the coroutine is running\n");
    EXPECT_EQ(said_by([] { co_reset(co_self()); }), "coshim: co_reset: the coroutine is running\n");
    co_yield_ct();
    trace += "finished";
  });
  std::thread([co, loop = co_get_epoll_ct()] {
    EXPECT_EQ(said_by([&] { co_resume(co); }),
              "coshim: co_resume: the coroutine belongs to another thread\n");
    EXPECT_NE(said_by([&] { co_eventloop(loop, nullptr, nullptr); }), "");
  }).join();
  EXPECT_NE(said_by([&] { EXPECT_EQ(co_join(co, nullptr), -1); }).find("suspended"), std::string::npos);
  co_resume(co);
  EXPECT_EQ(said_by([&] { co_resume(co); }), "coshim: co_resume: the coroutine has finished\n");
  EXPECT_EQ(trace, "finished");
  co_release(co);
}

TEST_P(AnyStack, JoinGivesTheResultToMainOrToACoroutine) {
  static constexpr auto twice = [](void* number) -> void* {
    co_sleep(1);
    return reinterpret_cast<void*>(2 * reinterpret_cast<intptr_t>(number));
  };
  const auto join_one = [&] {
    stCoRoutine_t* co = nullptr;
    void* result = nullptr;
    ASSERT_EQ(co_spawn(&co, &attributes, twice, reinterpret_cast<void*>(21)), 0);
    ASSERT_EQ(co_join(co, &result), 0);
    trace += std::to_string(reinterpret_cast<intptr_t>(result));
  };
  join_one();
  EXPECT_EQ(co_join(start(join_one), nullptr), 0);
  EXPECT_EQ(trace, "4242");
}

TEST_P(AnyStack, AJoinOfASuspendedCoroutineDoesNotHangTheLoop) {
  stCoRoutine_t* inner = start(co_yield_ct);
  stCoRoutine_t* outer = start([&] { trace += std::to_string(co_join(inner, nullptr)); });
  EXPECT_EQ(co_run(), 0);
  EXPECT_NE(said_by([&] { EXPECT_EQ(co_join(outer, nullptr), -1); }), "");
  co_resume(inner);
  EXPECT_EQ(co_join(outer, nullptr), 0);
  EXPECT_EQ(trace, "0");
}

TEST_P(AnyStack, ConditionsWakeInOrderAndTimeOut) {
  stCoCond_t* condition = co_cond_alloc();
  const auto waiter = [&](char name, int timeout_ms) {
    return start([=, this] {
      EXPECT_EQ(co_cond_timedwait(condition, timeout_ms), 0);
      trace += errno == ETIMEDOUT ? '-' : name;
    });
  };
  stCoRoutine_t* dropped = waiter('x', -1);
  stCoRoutine_t* all[] = {waiter('a', 0), waiter('b', 1), waiter('c', INT_MAX), waiter('d', -1)};
  co_join(all[1], nullptr);
  co_cond_signal(condition);
  co_release(dropped);
  co_join(all[0], nullptr);
  EXPECT_EQ(trace, "-a");
  std::thread(co_cond_broadcast, condition).join();
  co_cond_free(condition);
  co_join(all[3], nullptr);
  co_join(all[2], nullptr);
  EXPECT_EQ(trace, "-acd");
}

TEST_F(Library, PoliciesOrderTheReadyQueue) {
  const auto order = [&] {
    trace.clear();
    stCoCond_t* condition = co_cond_alloc();
    stCoRoutine_t* woken = start([&] {
      co_cond_timedwait(condition, -1);
      trace += 'w';
    });
    for (const char name : {'a', 'b', 'c'}) spawn([this, name] { trace += name; });
    co_cond_signal(condition);
    co_run();
    co_release(woken);
    co_cond_free(condition);
    return trace;
  };
  co_set_policy(CO_POLICY_WOKEN_FIRST);
  EXPECT_EQ(order(), "wabc");
  int rank = 0;
  co_set_custom_policy([](stCoRoutine_t*, bool, void* last) { return --*static_cast<int*>(last); }, &rank);
  EXPECT_EQ(order(), "wcba");
  co_set_policy(CO_POLICY_FIFO);
  EXPECT_EQ(order(), "abcw");
  EXPECT_NE(said_by([] { EXPECT_EQ(co_set_policy(7), -1); }), "");
}

TEST_P(AnyStack, CoroutinesCanBeResumedResetAndReleasedInAnyState) {
  std::mt19937 random(1);
  stCoCond_t* condition = co_cond_alloc();
  int ends[2];
  ASSERT_EQ(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
  long sent = 0, received = 0;
  const Body wander = [&] {
    for (char byte = 0;;) {
      pollfd question = {ends[0], POLLIN, 0};
      const unsigned choice = random() % 6;
      if (choice == 0) co_yield_ct();
      if (choice == 1) co_sleep(random() % 2);
      if (choice == 2) co_cond_timedwait(condition, random() % 2);
      if (choice == 3) co_cond_signal(condition);
      if (choice == 4) poll(&question, 1, -1);
      if (choice == 5 && read(ends[0], &byte, 1) == 1) ++received;
    }
  };
  std::vector<stCoRoutine_t*> all(10);
  for (auto& co : all) co = start(wander);
  for (int step = 0; step < 6000; ++step) {
    stCoRoutine_t*& co = all[random() % all.size()];
    const unsigned choice = random() % 6;
    if (choice == 0) co_resume(co);
    if (choice == 1) co_reset(co);
    if (choice == 2) co_release(std::exchange(co, start(wander)));
    if (choice == 3 && send(ends[1], "x", 1, MSG_DONTWAIT) == 1) ++sent;
    if (choice == 4) co_set_policy(random() % 2);
    if (choice == 5)
      co_eventloop(
          co_get_epoll_ct(), [](void*) { return -1; }, nullptr);
  }
  for (stCoRoutine_t* co : all) co_release(co);
  for (char byte = 0; recv(ends[0], &byte, 1, MSG_DONTWAIT) == 1;) ++received;
  EXPECT_EQ(received, sent);
  EXPECT_EQ(co_run(), 0);
  co_set_policy(CO_POLICY_FIFO);
  co_cond_free(condition);
  for (const int fd : ends) close(fd);
}

TEST_F(Library, TheLoopNoticesAFlagFromAnotherThread) {
  std::atomic<int> checks = 0;
  const std::jthread setter([&] {
    while (checks == 0) std::this_thread::yield();
    checks = -100;
  });
  const auto check = [](void* count) { return (*static_cast<std::atomic<int>*>(count))++ < 0 ? -1 : 0; };
  co_eventloop(co_get_epoll_ct(), check, &checks);
  EXPECT_LT(checks, 0);
}

TEST_F(Library, AThreadCanBeCancelledInItsLoop) {
  const auto run = [](void*) -> void* {
    pthread_cancel(pthread_self());
    int rounds = 2;
    const auto check = [](void* left) { return --*static_cast<int*>(left) == 0 ? -1 : 0; };
    co_eventloop(co_get_epoll_ct(), check, &rounds);
    return nullptr;
  };
  pthread_t thread{};
  void* result = nullptr;
  ASSERT_EQ(pthread_create(&thread, nullptr, run, nullptr), 0);
  ASSERT_EQ(pthread_join(thread, &result), 0);
  EXPECT_EQ(result, PTHREAD_CANCELED);
}

int open_descriptors() {
  DIR* folder = opendir("/proc/self/fd");
  int count = 0;
  while (readdir(folder)) ++count;
  closedir(folder);
  return count;
}

TEST_P(AnyStack, AThreadsEndFreesItsLoopAndItsCoroutines) {
  stCoCond_t* condition = co_cond_alloc();
  const int before = open_descriptors();
  stCoRoutine_t* kept = nullptr;
  std::thread([&] {
    kept = start([&] { co_cond_timedwait(condition, -1); });
    spawn([] { co_sleep(INT64_MAX); });
    spawn([] { pthread_exit(nullptr); });
    co_run();
  }).join();
  EXPECT_EQ(open_descriptors(), before);
  co_cond_broadcast(condition);
  EXPECT_NE(said_by([&] { co_resume(kept); }), "");
  co_release(kept);
  co_cond_free(condition);
}

TEST_F(Library, OneLoopRunsPinnedToEachCpu) {
  static std::atomic<int> loops;
  loops = 0;
  const auto on_cpu = [](int cpu, void*) {
    cpu_set_t set;
    sched_getaffinity(0, sizeof set, &set);
    EXPECT_TRUE(CPU_COUNT(&set) == 1 && CPU_ISSET(cpu, &set));
    co_sleep(1);
    ++loops;
  };
  EXPECT_EQ(co_run_per_cpu(on_cpu, nullptr), 0);
  cpu_set_t allowed;
  sched_getaffinity(0, sizeof allowed, &allowed);
  EXPECT_EQ(loops, CPU_COUNT(&allowed));
}

}  // namespace
