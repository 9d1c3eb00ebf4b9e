// What programs that were written for libco use beyond its coroutines and socket hooks.
#include <arpa/inet.h>
#include <co_closure.h>
#include <co_epoll.h>
#include <co_routine_inner.h>
#include <netdb.h>
#include <sys/eventfd.h>
#include <sys/wait.h>

#include <map>
#include <memory>
#include <random>
#include <thread>

#include "tests/library/fixture.h"

namespace {

TEST_F(Library, AnIdleLoopKeepsCallingItsCheck) {
  stCoRoutine_t* watchdog = start([&] {
    co_sleep(5000);
    trace = "too few checks";
  });
  int left = 100;
  const auto check = [](void* count) { return --*static_cast<int*>(count) == 0 ? -1 : 0; };
  co_eventloop(co_get_epoll_ct(), check, &left);
  EXPECT_EQ(trace, "");
  co_release(watchdog);
}

TEST_F(Library, StartingTheEnvironmentAgainKeepsIt) {
  std::thread([&] {
    EXPECT_EQ(co_get_curr_thread_env(), nullptr);
    co_init_curr_thread_env();
    stCoRoutineEnv_t* environment = co_get_curr_thread_env();
    ASSERT_NE(environment, nullptr);
    stCoRoutine_t* seen = nullptr;
    stCoRoutine_t* co = start([&] {
      seen = GetCurrThreadCo();
      co_yield_env(environment);
      trace += "resumed";
    });
    co_init_curr_thread_env();
    EXPECT_EQ(co_get_curr_thread_env(), environment);
    EXPECT_EQ(seen, co);
    EXPECT_EQ(trace, "");
    co_resume(co);
    EXPECT_EQ(trace, "resumed");
    co_free(co);
  }).join();
}

TEST_P(AnyStack, FreeEndsAWait) {
  co_free(start([&] {
    co_sleep(1);
    trace = "woken";
  }));
  EXPECT_EQ(co_run(), 0);
  EXPECT_EQ(trace, "");
}

TEST(Epoll, GivesNoMoreEventsThanFit) {
  const int set = co_epoll_create(1);
  const int ready[] = {eventfd(1, 0), eventfd(1, 0), eventfd(1, 0)};
  for (const int fd : ready) {
    epoll_event event = {EPOLLIN | EPOLLONESHOT, {.fd = fd}};
    ASSERT_EQ(co_epoll_ctl(set, EPOLL_CTL_ADD, fd, &event), 0);
  }
  co_epoll_res* result = co_epoll_res_alloc(2);
  EXPECT_EQ(co_epoll_wait(set, result, 100, -1), 2);
  EXPECT_EQ(co_epoll_wait(set, result, 2, -1), 1);
  EXPECT_EQ(int{result->events[0].data.fd}, ready[2]);
  EXPECT_EQ(co_epoll_wait(set, result, 2, 0), 0);
  co_epoll_res_free(result);
  EXPECT_EQ(co_epoll_res_alloc(-1), nullptr);
  for (const int fd : {set, ready[0], ready[1], ready[2]}) close(fd);
}

TEST(Closure, CopiesItsVariablesAndSharesItsReferences) {
  std::string joined;
  int calls[1] = {};
  co_ref(shared, joined, calls);
  std::vector<std::unique_ptr<stCoClosure_t>> closures;
  const auto owned = std::make_shared<char>('-');
  for (int a = 0, b = 3, c = 4, d = 5, e = 6; a < 3; ++a) {
    co_func(Append, shared, owned, a, b, c, d, e) {  // NOLINT(modernize-use-override)
      shared.joined += std::to_string(a) + *owned + std::to_string(b * 1000 + c * 100 + d * 10 + e) + ' ';
      ++shared.calls[0];
    }
    co_func_end;
    closures.emplace_back(new Append(shared, owned, a, b, c, d, e));
  }
  for (const auto& closure : closures) closure->exec();
  EXPECT_EQ(joined, "0-3456 1-3456 2-3456 ");
  EXPECT_EQ(calls[0], 3);
  closures.clear();
  EXPECT_EQ(owned.use_count(), 1);
}

const char* const kListed[] = {"OWN_C", nullptr, "OWN_A", "", "OWN_B", "OWN_A"};

void list_variables() {
  static const bool once = (co_set_env_list(kListed, std::size(kListed)), true);
  ASSERT_TRUE(once);
}

std::string value_of(const std::string& name) {
  const char* value = getenv(name.c_str());
  return value ? value : "unset";
}

TEST_P(AnyStack, ListedVariablesFollowAModelInEachCoroutine) {
  list_variables();
  for (unsigned seed = 1; seed <= 8; ++seed) {
    spawn([seed] {
      std::minstd_rand random(seed);
      std::map<std::string, std::string> model;
      for (int step = 0; step < 200; ++step) {
        const std::string name = std::string("OWN_") + "ABC"[random() % 3], value = std::to_string(random());
        const unsigned choice = random() % 3;
        ASSERT_EQ(choice == 2 ? unsetenv(name.c_str()) : setenv(name.c_str(), value.c_str(), choice), 0);
        if (choice == 0) model.emplace(name, value);
        if (choice == 1) model[name] = value;
        if (choice == 2) model.erase(name);
        co_sleep(0);
        ASSERT_EQ(value_of(name), model.contains(name) ? model[name] : "unset") << "seed " << seed;
      }
    });
  }
  EXPECT_EQ(co_run(), 0);
  EXPECT_EQ(value_of("OWN_A"), "unset");
}

TEST_F(Library, OtherVariablesAndUnhookedCallersUseTheSharedEnvironment) {
  list_variables();
  testing::internal::CaptureStderr();
  const char* late[] = {"OWN"};
  co_set_env_list(late, 1);
  EXPECT_EQ(testing::internal::GetCapturedStderr(),
            "coshim: co_set_env_list: the list has been set already\n");
  setenv("OWN_A", "process", 1);
  co_release(start([] {
    EXPECT_EQ(value_of("OWN_A"), "unset");
    setenv("OWN_A", "mine", 1);
    setenv("OWN_A", getenv("OWN_A") + 1, 1);
    EXPECT_EQ(value_of("OWN_A"), "ine");
    setenv("OWN", "shared", 1);
    const char* volatile null = nullptr;
    for (const char* bad : {"", "OWN_A=", null}) {
      EXPECT_EQ(setenv(bad, "x", 1), -1);
      EXPECT_EQ(errno, EINVAL);
    }
    co_disable_hook_sys();
    EXPECT_EQ(value_of("OWN_A"), "process");
  }));
  EXPECT_EQ(value_of("OWN"), "shared");
  for (const char* name : {"OWN", "OWN_A"}) unsetenv(name);
}

std::string address_in(const hostent* host) {
  char text[INET_ADDRSTRLEN];
  return host ? inet_ntop(AF_INET, host->h_addr_list[0], text, sizeof text) : "none";
}

TEST_P(AnyStack, EachCoroutineKeepsItsOwnHost) {
  int right = 0;
  // More than may have a thread at once.
  for (int i = 0; i < 200; ++i) {
    spawn([&right, i] {
      const std::string number = "127.0.0." + std::to_string(i % 2 ? 1 : i);
      const hostent* host = gethostbyname(i % 2 ? "localhost" : number.c_str());
      co_sleep(1);
      right += address_in(host) == number;
    });
  }
  EXPECT_EQ(co_run(), 0);
  EXPECT_EQ(right, 200);
}

TEST_F(Library, ALookupOutsideALoopIsAnsweredAtOnce) {
  co_release(start([&] { trace = address_in(gethostbyname(gethostbyname("127.0.0.2")->h_name)); }));
  co_release(start([&] { trace += ' ' + address_in(gethostbyname("localhost")); }));
  EXPECT_EQ(trace, "127.0.0.2 127.0.0.1");
}

TEST_F(Library, AFailedLookupSaysWhy) {
  // libc refuses a malformed number without asking anyone.
  const auto outcome = [] {
    h_errno = 0;
    const std::string address = address_in(gethostbyname("127.0.0.256"));
    return address + ' ' + std::to_string(h_errno);
  };
  spawn([&] { trace = outcome(); });
  EXPECT_EQ(co_run(), 0);
  EXPECT_EQ(trace, outcome());
  EXPECT_EQ(trace, "none " + std::to_string(HOST_NOT_FOUND));
}

// A lookup's thread may finish before its coroutine can park, so this starts lookups until one has.
class Lookups : public Library {
 protected:
  void with_one_parked(const std::function<void(stCoRoutine_t*)>& body) {
    spawn([=, this] {
      for (int attempt = 0; attempt < 1000; ++attempt) {
        trace.clear();
        stCoRoutine_t* co = start([this] { trace = address_in(gethostbyname("localhost")); });
        if (trace.empty()) return body(co);
        co_release(co);
      }
      ADD_FAILURE() << "no lookup let another coroutine run";
    });
    EXPECT_EQ(co_run(), 0);
  }
};

TEST_F(Lookups, OutlastAnEarlyResume) {
  with_one_parked([](stCoRoutine_t* co) {
    co_resume(co);
    EXPECT_EQ(co_join(co, nullptr), 0);
  });
  EXPECT_EQ(trace, "127.0.0.1");
}

TEST_F(Lookups, MayBeReleased) {
  for (int round = 0; round < 100; ++round) {
    with_one_parked(co_release);
    ASSERT_EQ(trace, "");
  }
}

TEST_F(Lookups, FinishInAForkedChildToo) {
  pid_t child = -1;
  with_one_parked([&](stCoRoutine_t* co) {
    if ((child = fork()) == 0) alarm(20);
    co_join(co, nullptr);
  });
  if (child == 0) _exit(trace == "127.0.0.1" ? 0 : 1);
  int status = -1;
  EXPECT_EQ(waitpid(child, &status, 0), child);
  EXPECT_EQ(status, 0);
  EXPECT_EQ(trace, "127.0.0.1");
}

}  // namespace
