// Several loops, and the order in which one takes from its queues.
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <deque>
#include <random>
#include <thread>
#include <vector>

#include "core/channel.h"
#include "tests/unit/core_job.h"

namespace coshim {
namespace {

void compute_for(Nanoseconds length) {
  for (const Deadline end = Deadline::after(length); end.remaining() != 0;) {
  }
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
      compute_for(kMillisecond);
    }
  };
  for (int i = 0; i < 16; ++i) environment.schedule(heavy.emplace_back(environment, compute), &loop);
  while (heavy_turns < 32) loop.run(*loop.next(0));
  Job light(environment, [](Job&) {});
  environment.schedule(light, &loop);
  EXPECT_EQ(loop.next(0), &light);

  // So does each of a crowd that one turn wakes, once it is known to be light.
  std::deque<Job> crowd;
  const auto rest = [](Job& self) {
    for (;;) self.suspend();
  };
  for (int i = 0; i < 4; ++i) loop.run(crowd.emplace_back(environment, rest));
  while (heavy_turns < 96) loop.run(*loop.next(0));
  Job waker(environment, [&](Job&) {
    for (Job& each : crowd) environment.schedule(each, &loop);
  });
  loop.run(waker);
  int passed = 0;
  for (int i = 0; i < 4; ++i) {
    const Coroutine* next = loop.next(0);
    passed += std::ranges::any_of(crowd, [&](const Job& each) { return &each == next; });
  }
  // One whose turn the kernel has interrupted counts as heavy.
  EXPECT_GT(passed, 1);
}

TEST(Loops, ShortTurnsGetAsMuchTimeAsLongOnes) {
  Slot slots[1];
  Poller::Set sets[1];
  Environment environment(slots, sets, {.fill_slot = [] {}});
  ASSERT_EQ(environment.open(), 0);
  Loop loop(environment);
  ASSERT_TRUE(loop.acquire_slot());
  int long_turns = 0;
  int short_turns = 0;
  std::deque<Job> jobs;
  const auto start = [&](Nanoseconds length, int& turns) {
    const auto body = [length, &turns](Job& self) {
      for (;; self.yield(), ++turns) compute_for(length);
    };
    environment.schedule(jobs.emplace_back(environment, body), &loop);
  };
  for (int i = 0; i < 4; ++i) start(kMillisecond, long_turns);
  start(10 * kMicrosecond, short_turns);
  for (int turn = 0; turn < 1000; ++turn) loop.run(*loop.next(0));
  // Turn by turn it would have had a fifth of them.
  EXPECT_GT(short_turns, long_turns);
}

TEST(Loops, LightAndDeferredCoroutinesLeaveTheReadyOnesTheirShare) {
  Slot slots[1];
  Poller::Set sets[1];
  Environment environment(slots, sets, {.fill_slot = [] {}});
  ASSERT_EQ(environment.open(), 0);
  Loop loop(environment);
  ASSERT_TRUE(loop.acquire_slot());
  std::deque<Job> jobs;
  const auto start = [&](const Job::Body& body) {
    environment.schedule(jobs.emplace_back(environment, body), &loop);
  };
  start([](Job& self) {
    for (;; self.give_way()) compute_for(2 * kMillisecond);
  });
  int ready_turns = 0;
  for (int i = 0; i < 100; ++i) {
    start([&](Job& self) {
      for (;; self.yield(), ++ready_turns) compute_for(50 * kMicrosecond);
    });
  }
  while (ready_turns < 200) loop.run(*loop.next(0));
  ready_turns = 0;
  // New coroutines are light, and there is always one waiting.
  constexpr int kLightTurns = 2000;
  for (int i = 0; i < kLightTurns; ++i) {
    start([](Job&) { compute_for(50 * kMicrosecond); });
    while (!jobs.back().is_done) loop.run(*loop.next(0));
  }
  EXPECT_GT(ready_turns, kLightTurns / 2);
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
      compute_for(kMillisecond);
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

}  // namespace
}  // namespace coshim
