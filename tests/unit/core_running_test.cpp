// The switch, stacks, and the scheduler with what wakes it.
#include <fcntl.h>
#include <gtest/gtest.h>
#include <sys/socket.h>
#include <unistd.h>
#include <unwind.h>

#include <array>
#include <cfenv>
#include <cstring>
#include <deque>
#include <random>
#include <set>
#include <string>
#include <thread>
#include <vector>

#include "core/stack.h"
#include "core/thread_environment.h"
#include "tests/unit/core_job.h"

namespace coshim {
namespace {

class Core : public testing::Test, public ThreadEnvironment {
 protected:
  void SetUp() override { ASSERT_EQ(open(), 0); }
  Job& make(Job::Body body, SharedStack* on = nullptr) {
    return jobs.emplace_back(environment, std::move(body), on);
  }
  Job& spawn(Job::Body body) {
    environment.schedule(make(std::move(body)), &loop);
    return jobs.back();
  }
  void run_ready() {
    while (Coroutine* next = loop.next(0)) loop.run(*next);
  }
  void finish(const Job& job) {
    while (!job.is_done) {
      if (Coroutine* next = loop.next()) loop.run(*next);
    }
  }

  OwnedStack memory;
  SharedStack shared{memory.top};
  std::deque<Job> jobs;
  std::string trace;
};

// Has more values live across the call than any architecture has registers that a callee must keep.
template <size_t... kIndex>
[[gnu::noinline]] bool survives(long seed, const std::function<void()>& call,
                                std::index_sequence<kIndex...>) {
  const volatile long whole[] = {(seed + static_cast<long>(kIndex))...};
  const volatile double real[] = {(seed * 0.5 + kIndex)...};
  return [&](auto... wholes) {
    return [&](auto... reals) {
      call();
      return ((wholes == whole[kIndex]) && ...) && ((reals == real[kIndex]) && ...);
    }(real[kIndex]...);
  }(whole[kIndex]...);
}

TEST_F(Core, BothSwitchesKeepCalleeSavedRegisters) {
  constexpr std::make_index_sequence<14> kValues;
  Job& job = make([&](Job& self) {
    EXPECT_TRUE(survives(
        1000, [&] { self.suspend(); }, kValues));
    EXPECT_TRUE(survives(
        2000, [&] { self.context.switch_to(loop.root); }, kValues));
  });
  EXPECT_TRUE(survives(
      3000, [&] { job.resume(loop.root); }, kValues));
  EXPECT_TRUE(survives(
      4000, [&] { loop.enter(job); }, kValues));
  EXPECT_TRUE(survives(
      5000, [&] { job.resume(loop.root); }, kValues));
  EXPECT_TRUE(job.is_done);
}

// On x86, fegetround reads the x87 unit's mode, and the division shows the mode of the unit in use.
[[gnu::noinline]] std::pair<int, float> rounding() {
  volatile float third = 1;
  third = third / 3;
  return {std::fegetround(), float{third}};
}

TEST_F(Core, FloatingPointModesAreInheritedAndThenKeptApart) {
  const auto nearest = rounding();
  std::fesetround(FE_DOWNWARD);
  const auto downward = rounding();
  Job& job = make([&](Job& self) {
    for (int i = 0; i < 2; ++i) {
      EXPECT_EQ(rounding(), downward);
      self.suspend();
    }
  });
  std::fesetround(FE_TONEAREST);
  ASSERT_NE(nearest.second, downward.second);
  while (!job.is_done) {
    job.resume(loop.root);
    EXPECT_EQ(rounding(), nearest);
  }
}

TEST_F(Core, UnwindingWorksAndEndsAtTheFirstFrame) {
  make([](Job&) {
    EXPECT_THROW(throw 1, int);
    int frames = 0;
    const auto count = [](_Unwind_Context*, void* total) {
      return ++*static_cast<int*>(total) < 20 ? _URC_NO_REASON : _URC_NORMAL_STOP;
    };
    EXPECT_EQ(_Unwind_Backtrace(count, &frames), _URC_END_OF_STACK);
    EXPECT_GE(frames, 3);
    alignas(16) char aligned = 0;
    const volatile auto address = reinterpret_cast<uintptr_t>(&aligned);
    EXPECT_EQ(address % 16, 0U);
  }).resume(loop.root);
}

TEST(StackDeathTest, HasWholePagesAboveAGuard) {
  Stack stack = Stack::map(page_size() + 1);
  ASSERT_EQ(stack.size(), 2 * page_size());
  std::memset(stack.bottom, 1, stack.size());
  EXPECT_EXIT(*static_cast<volatile char*>(stack.bottom - 1) = 1, testing::KilledBySignal(SIGSEGV), "");
  stack.unmap();
  EXPECT_FALSE(Stack::map(SIZE_MAX - 1));
}

TEST_F(Core, ASharedStackIsCopiedOnlyForAnotherAndOnlyAsFarAsItIsUsed) {
  const auto hold = [](Job& self) {
    volatile char frame[3000] = {7};
    while (frame[0] == 7) self.suspend();
  };
  Job& first = make(hold, &shared);
  Job& second = make(hold, &shared);
  const char* first_buffer = first.context.saved_frames();
  for (int i = 0; i < 3; ++i) first.resume(loop.root);
  make([](Job&) {}).resume(loop.root);
  EXPECT_EQ(shared.occupant(), &first.context);
  EXPECT_EQ(first.context.saved_frames(), first_buffer);

  // The allocator's next block of the size in use is the one that it has just been given back.
  const size_t live = shared.top() - first.context.stack_pointer();
  void* expected = allocate(live);
  release(expected, live);
  second.resume(loop.root);
  EXPECT_TRUE(first.context.is_copied_out());
  EXPECT_EQ(first.context.saved_frames(), expected);
  first.resume(loop.root);
  EXPECT_FALSE(first.is_done);
}

TEST_F(Core, FramesSurviveRandomNestingOnSharedAndPrivateStacks) {
  std::mt19937 random(1);
  const OwnedStack more_memory;
  SharedStack other(more_memory.top);
  std::set<Job*> running;
  const auto resume_any = [&](Context& caller) {
    Job& job = jobs[random() % jobs.size()];
    if (!running.insert(&job).second) return;
    job.resume(caller);
    running.erase(&job);
  };
  std::function<void(Job&, int)> descend = [&](Job& self, int depth) {
    const unsigned mark = random();
    volatile unsigned frame[40];
    for (auto& word : frame) word = mark;
    if (depth != 0) descend(self, depth - 1);
    if (random() % 2 == 0) resume_any(self.context);
    self.suspend();
    for (const unsigned word : frame) ASSERT_EQ(word, mark);
  };
  const auto forever = [&](Job& self) {
    for (;;) descend(self, random() % 20);
  };
  for (int i = 0; i < 12; ++i) make(forever, std::array<SharedStack*, 3>{&shared, &other, nullptr}[i % 3]);
  for (int step = 0; step < 10000; ++step) resume_any(loop.root);
  jobs.clear();
}

TEST_F(Core, YieldGoesToTheBackOfTheQueue) {
  for (const char name : {'a', 'b', 'c'}) {
    spawn([this, name](Job& self) {
      trace += name;
      self.yield();
      trace += name;
    });
  }
  run_ready();
  EXPECT_EQ(trace, "abcabc");
}

TEST_F(Core, TimersOfAnyLengthFireInOrderAndNeverEarly) {
  const Nanoseconds start = now();
  std::vector<Job*> distant;
  for (const Nanoseconds time : {start + 86400 * kSecond, start + (kSecond << 32), kNever - 1}) {
    distant.push_back(&spawn([time](Job& self) { EXPECT_EQ(self.wait_until({time}), Wake::kEvent); }));
  }
  for (const int order : {3, 0, 2, 1}) {
    spawn([=, this](Job& self) {
      const Deadline deadline = {order == 0 ? 0 : start + order * 2 * kMillisecond};
      EXPECT_EQ(self.wait_until(deadline), Wake::kTimeout);
      EXPECT_EQ(deadline.remaining(), 0);
      trace += std::to_string(order);
    });
  }
  finish(jobs[distant.size()]);
  EXPECT_EQ(trace, "0123");
  finish(spawn([](Job& self) {
    EXPECT_EQ(self.wait_until({now(CLOCK_REALTIME) + kMillisecond, CLOCK_REALTIME}), Wake::kTimeout);
  }));
  for (Job* job : distant) EXPECT_TRUE(job->wake(Wake::kEvent, &loop));
  run_ready();
}

TEST_F(Core, AnInterruptionEndsEveryWaitUntilItIsCleared) {
  Job& job = spawn([](Job& self) {
    for (int i = 0; i < 2; ++i) EXPECT_EQ(self.wait_until({}), Wake::kInterrupt);
    self.interrupted = false;
    EXPECT_EQ(self.wait_until(Deadline::after(1)), Wake::kTimeout);
  });
  run_ready();
  job.interrupt(&loop);
  EXPECT_FALSE(job.wake(Wake::kEvent, &loop));
  finish(job);
}

TEST_F(Core, AWaitQueueServesInOrderAndForgetsThoseWhoGaveUp) {
  WaitQueue queue;
  for (const char name : {'a', 'b', 'c'}) {
    spawn([&, name](Job& self) {
      self.arm();
      queue.join(self.waiter, self, 0);
      const Deadline deadline = Deadline::after(name == 'b' ? 1 : kNever);
      trace += queue.wait(self.waiter, WaitReason::kCondition, 0, deadline) == Wake::kEvent ? name : '-';
    });
  }
  finish(jobs[1]);
  while (Waiter* waiter = queue.waiters.front()) queue.wake(*waiter, &loop);
  run_ready();
  EXPECT_EQ(trace, "-ac");
}

TEST_F(Core, OneThatWasNeverQueuedAddsNoDelay) {
  Job job(environment, [](Job&) {});
  loop.run(job);
  EXPECT_EQ(loop.counts.queued_ns.get(), 0U);
}

TEST_F(Core, AChannelWakesThoseWhoWantTheEdge) {
  Channel channel;
  int ends[2];
  ASSERT_EQ(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
  ASSERT_EQ(environment.poller().watch(channel, ends[0], Channel::kReadable), 0);
  EXPECT_FALSE(environment.poller().is_watching(channel, Channel::kWritable));
  const uint32_t before = channel.edges();
  const auto wait_for = [&](char name, uint32_t events) {
    spawn([&, name, events](Job& self) {
      channel.wait(self, self.waiter, events, before, WaitReason::kRead, ends[0], {});
      trace += name;
    });
    run_ready();
  };
  wait_for('r', Channel::kReadable);
  wait_for('w', Channel::kWritable);
  wait_for('1', Channel::kReadable | Channel::kOneAtATime);
  wait_for('2', Channel::kReadable | Channel::kOneAtATime);
  ASSERT_EQ(write(ends[1], "x", 1), 1);
  run_ready();
  EXPECT_EQ(trace, "r1");
  wait_for('l', Channel::kReadable);  // It comes late for the edge, and must not wait for another.
  channel.pass_on(&loop);
  run_ready();
  EXPECT_EQ(trace, "r1l2");
  EXPECT_FALSE(channel.is_irregular());
  close(ends[1]);
  run_ready();
  EXPECT_EQ(trace, "r1l2w");
  EXPECT_TRUE(channel.is_irregular());
  close(ends[0]);
}

TEST_F(Core, PrivateDescriptorsAreHighAndStepAsideWithoutLosingEvents) {
  const int number = environment.poller().number();
  EXPECT_GT(number, 100);
  EXPECT_EQ(fcntl(number, F_GETFD), FD_CLOEXEC);
  EXPECT_TRUE(PrivateFd::is_private(number));
  EXPECT_EQ(PrivateFd::step_aside(0), 0);
  for (const int fd : {number, environment.poller().sets()[0].timers[0].fd().number()}) {
    EXPECT_EQ(PrivateFd::step_aside(fd), 1);
    EXPECT_FALSE(PrivateFd::is_private(fd));
    EXPECT_EQ(close(fd), 0);
  }
  finish(spawn([](Job& self) { EXPECT_EQ(self.wait_until(Deadline::after(1000)), Wake::kTimeout); }));
}

TEST_F(Core, AnotherThreadWakesASleepingLoop) {
  Job& job = spawn([](Job& self) {
    for (int i = 0; i < 500; ++i) EXPECT_EQ(self.wait_until({}), Wake::kEvent);
  });
  const std::jthread waker([&] {
    while (!job.is_done) {
      if (!job.wake(Wake::kEvent, nullptr)) std::this_thread::yield();
    }
  });
  finish(job);
}

TEST(PerThread, StartsAtFirstUseAndEndsWithItsThread) {
  using Mine = PerThread<ThreadEnvironment>;
  int number = -1;
  std::thread([&] {
    EXPECT_EQ(Mine::peek(), nullptr);
    ThreadEnvironment* mine = Mine::get();
    EXPECT_EQ(Mine::get(), mine);
    EXPECT_EQ(mine->environment.poller().number(), -1);
    EXPECT_EQ(mine->open(), 0);
    number = mine->environment.poller().number();
    EXPECT_NE(fcntl(number, F_GETFD), -1);
  }).join();
  EXPECT_EQ(Mine::peek(), nullptr);
  EXPECT_EQ(fcntl(number, F_GETFD), -1);
}

}  // namespace
}  // namespace coshim
