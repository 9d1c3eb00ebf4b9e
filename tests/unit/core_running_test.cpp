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
#include <functional>
#include <random>
#include <set>
#include <string>
#include <thread>
#include <vector>

#include "core/stack.h"
#include "core/thread_environment.h"

namespace coshim {
namespace {

constexpr size_t kStackBytes = size_t{64} << 10;

struct OwnedStack : Stack {
  OwnedStack() : Stack(map(kStackBytes)) {}
  ~OwnedStack() { unmap(); }
};

struct Job : Coroutine {
  using Body = std::function<void(Job&)>;

  Job(Environment& environment, Body code, SharedStack* shared = nullptr)
      : Coroutine(environment), body(std::move(code)) {
    if (!shared) context.start_on(stack.top, run, this);
    EXPECT_TRUE(!shared || context.start_on(*shared, run, this));
  }

  static void run(void* argument) {
    Job& self = *static_cast<Job*>(argument);
    self.body(self);
    self.is_done = true;
    self.suspend();
  }

  Wake wait_until(Deadline deadline) {
    arm();
    return park(WaitReason::kSleep, 0, deadline);
  }

  Body body;
  OwnedStack stack;
  Waiter waiter;
  std::atomic<bool> is_done = false;
};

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

TEST(Loops, AnIdleOneStealsHalfAndOneThatLeavesPassesItsQueueOn) {
  Slot slots[2];
  Poller::Set sets[2];
  Environment environment(slots, sets, {});
  ASSERT_EQ(environment.open(), 0);
  Loop busy(environment), idle(environment), spare(environment);
  ASSERT_TRUE(busy.acquire_slot() && idle.acquire_slot());
  EXPECT_FALSE(spare.acquire_slot());
  std::deque<Job> jobs;
  for (int i = 0; i < 8; ++i) environment.schedule(jobs.emplace_back(environment, [](Job&) {}), &busy);
  EXPECT_EQ(idle.next(0), &jobs[0]);
  EXPECT_EQ(busy.queued(), 4U);
  EXPECT_TRUE(busy.release_slot());
  EXPECT_EQ(busy.next(0), nullptr);
  for (int i = 1; i < 8; ++i) EXPECT_EQ(idle.next(0), &jobs[i]);
}

TEST(Loops, ThoseBeyondTheLimitLeaveTheirWorkToTheOthers) {
  Slot slots[2];
  Poller::Set sets[2];
  Environment environment(slots, sets, {});
  ASSERT_EQ(environment.open(), 0);
  Loop first(environment), second(environment);
  ASSERT_TRUE(first.acquire_slot() && second.acquire_slot());
  Job sleeper(environment, [](Job& self) { self.wait_until(Deadline::after(kMillisecond)); });
  Job ready(environment, [](Job&) {});
  environment.schedule(sleeper, &second);
  second.run(*second.next(0));
  environment.schedule(ready, &second);
  ASSERT_EQ(environment.poller().split(1), 0);
  environment.set_limit(1);
  EXPECT_EQ(second.next(0), nullptr);
  EXPECT_FALSE(second.has_slot() || second.acquire_slot() || environment.has_abandoned_slot());
  while (!sleeper.is_done || !ready.is_done) {
    if (Coroutine* next = first.next(1000)) first.run(*next);
  }
}

TEST(Loops, ASlotWhoseSetIsSplitOffIsNotLeftEmpty) {
  Slot slots[3];
  Poller::Set sets[3];
  Environment environment(slots, sets, {});
  ASSERT_EQ(environment.open(), 0);
  Loop first(environment), second(environment), third(environment);
  ASSERT_TRUE(first.acquire_slot() && second.acquire_slot() && third.acquire_slot());
  ASSERT_EQ(environment.poller().split(2), 0);
  second.release_slot();
  EXPECT_FALSE(environment.has_abandoned_slot());
  third.release_slot();
  ASSERT_TRUE(second.acquire_slot());
  EXPECT_EQ(second.slot(), 2);
  first.release_slot();
  second.release_slot();
  EXPECT_TRUE(environment.has_abandoned_slot());
  environment.share_abandoned_slots();
  EXPECT_FALSE(environment.has_abandoned_slot());
}

TEST(Poller, ASocketFollowsItsWaiterAndLosesNoEvent) {
  Poller::Set sets[3];
  Poller poller(sets);
  ASSERT_EQ(poller.open(), 0);
  ASSERT_TRUE(poller.split(1) == 0 && poller.split(2) == 0);
  int ends[2];
  ASSERT_EQ(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
  Channel channel;
  std::minstd_rand random(1);
  for (unsigned round = 0, last = 0; round < 500; ++round) {
    const unsigned set = random() % 3;
    char byte = 0;
    ASSERT_EQ(write(ends[1], &byte, 1), 1);
    poller.follow(channel, set);
    if (!poller.is_watching(channel, Channel::kReadable)) {
      ASSERT_EQ(poller.watch(channel, ends[0], Channel::kReadable), 0);
    }
    if (round == 0 || std::exchange(last, set) == set) {
      EXPECT_EQ(channel.set(), last = set);
    }
    epoll_event event{};
    for (unsigned each = 0; each < 3; ++each)
      EXPECT_EQ(Poller::wait(sets[each], {&event, 1}, 0), each == channel.set());
    ASSERT_EQ(read(ends[0], &byte, 1), 1);
  }
  for (const int fd : ends) close(fd);
}

TEST(Loops, ALightCoroutineGoesPastALongQueueOfHeavyOnes) {
  Slot slots[1];
  Poller::Set sets[1];
  Environment environment(slots, sets, {.fill_slot = [] {}});
  ASSERT_EQ(environment.open(), 0);
  Loop loop(environment);
  ASSERT_TRUE(loop.acquire_slot());
  int heavy_turns = 0;
  std::deque<Job> heavy;
  const auto compute = [&](Job& self) {
    for (;; self.yield(), ++heavy_turns) {
      for (const Deadline end = Deadline::after(kMillisecond); end.remaining() != 0;) {
      }
    }
  };
  for (int i = 0; i < 16; ++i) environment.schedule(heavy.emplace_back(environment, compute), &loop);
  while (heavy_turns < 32) loop.run(*loop.next(0));
  Job light(environment, [](Job&) {});
  environment.schedule(light, &loop);
  EXPECT_EQ(loop.next(0), &light);
}

TEST(Loops, OneThatTakesASlotOverOwesDeferredCoroutinesNoTurn) {
  Slot slots[1];
  Poller::Set sets[1];
  Environment environment(slots, sets, {});
  ASSERT_EQ(environment.open(), 0);
  std::deque<Loop> loops;
  ASSERT_TRUE(loops.emplace_back(environment).acquire_slot());
  Job heavy(environment, [](Job& self) {
    for (;; self.give_way()) {
      for (const Deadline end = Deadline::after(kMillisecond); end.remaining() != 0;) {
      }
    }
  });
  environment.schedule(heavy, &loops.back());
  loops.back().run(*loops.back().next(0));
  Job light(environment, [](Job&) {});
  // Its turn does fall due if this process is held up, so there are several tries.
  Coroutine* first = &heavy;
  for (int tries = 0; tries < 100 && first == &heavy; ++tries) {
    loops.back().run(tries == 0 ? *loops.back().next(0) : heavy);
    if (tries == 0) environment.schedule(light, &loops.back());
    loops.back().release_slot();
    ASSERT_TRUE(loops.emplace_back(environment).acquire_slot());
    first = loops.back().next(0);
  }
  EXPECT_EQ(first, &light);
}

TEST(Loops, RacingWakersNeverLoseOrDoubleATurn) {
  constexpr int kJobs = 24, kRounds = 300;
  Slot slots[3];
  Poller::Set sets[2];
  Environment environment(slots, sets, {});
  ASSERT_EQ(environment.open(), 0);
  std::deque<Job> jobs;
  std::atomic<int> rounds = 0;
  const auto race = [&](Job& self) {
    std::minstd_rand random(rounds + 1);
    for (int round = 0; round < kRounds; ++round, ++rounds) {
      jobs[random() % kJobs].wake(Wake::kEvent, self.loop);
      if (round % 3 == 0) self.wait_until(Deadline::after(random() % 50000));
      if (round % 3 == 1) self.yield();
      if (round % 3 == 2) self.give_way();
    }
  };
  for (int i = 0; i < kJobs; ++i) environment.schedule(jobs.emplace_back(environment, race), nullptr);
  std::deque<Loop> loops;
  std::vector<std::jthread> threads;
  for (size_t i = 0; i < std::size(slots); ++i) {
    threads.emplace_back([&, &loop = loops.emplace_back(environment)] {
      loop.acquire_slot();
      while (rounds < kJobs * kRounds) {
        if (Coroutine* next = loop.next(5)) loop.run(*next);
      }
    });
  }
  threads.clear();
  uint64_t turns = 0;
  for (const Loop& loop : loops) turns += loop.counts.turns.get();
  EXPECT_EQ(turns, uint64_t{kJobs} * (kRounds + 1));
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
