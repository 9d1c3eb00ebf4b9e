// The verdict of compare, on seeded runs whose true gain is known, and the forecast of check.
#include <gtest/gtest.h>

#include <random>

#include "launcher/advice/comparison.h"
#include "launcher/advice/forecast.h"

namespace coshim::advice {
namespace {

struct Truth {
  double cpu_gain = 1, time_gain = 1;
  double noise = 0.1;  // of one run
};

// Stops as compare does. The machine's speed drifts widely from one round to the next.
std::string verdict_on(const Truth& truth, std::mt19937& random) {
  std::lognormal_distribution<> noise(0, truth.noise), drift(0, 0.5);
  std::vector<Pair> rounds;
  for (;;) {
    const double speed = drift(random);
    const auto run = [&](double cpu_gain, double time_gain) {
      advice::Run result;
      result.cpu_seconds = speed * noise(random) / cpu_gain;
      result.seconds = speed * noise(random) / time_gain;
      return result;
    };
    rounds.push_back({run(1, 1), run(truth.cpu_gain, truth.time_gain)});
    if (is_enough(rounds)) return compare_rounds(rounds).verdict;
  }
}

double share_called(const char* verdict, const Truth& truth) {
  constexpr int kTrials = 1000;
  std::mt19937 random(1);
  int count = 0;
  for (int i = 0; i < kTrials; ++i) count += verdict_on(truth, random) == verdict;
  return double(count) / kTrials;
}

bool is_withheld(const std::vector<Pair>& rounds, const char* why) {
  const Comparison result = compare_rounds(rounds);
  return result.verdict.empty() && result.explanation.find(why) != std::string::npos;
}

TEST(Verdict, NoiseIsHardlyEverCalledADifference) {
  for (const double noise : {0.01, 0.05, 0.1, 0.3})
    EXPECT_GT(share_called("no clear difference", {1, 1, noise}), 0.96);
}

TEST(Verdict, ATinyDifferenceIsNoneHoweverSure) {
  EXPECT_EQ(share_called("no clear difference", {0.98, 1.02, 0.001}), 1);
}

TEST(Verdict, ARealDifferenceShowsThroughNoiseAndDrift) {
  EXPECT_GT(share_called("better", {2, 1, 0.1}), 0.98);
  EXPECT_GT(share_called("better", {1, 1.2, 0.03}), 0.98);
  EXPECT_GT(share_called("worse", {0.8, 1, 0.03}), 0.98);
}

TEST(Verdict, CheaperButSlowerIsNeither) {
  EXPECT_GT(share_called("no clear difference", {1.5, 0.7, 0.05}), 0.98);
}

TEST(Verdict, AFixedTimeIsJudgedByTheWorkDone) {
  Pair pair;
  pair.native.seconds = pair.shimmed.seconds = 2;
  pair.native.cpu_seconds = 1;
  pair.shimmed.cpu_seconds = 1.5;
  EXPECT_TRUE(is_withheld({pair, pair}, "--count"));
  Pair overrun = pair;
  overrun.native.seconds = overrun.shimmed.seconds = 2.11;
  EXPECT_TRUE(is_withheld({pair, overrun}, "--count"));
  pair.native.work = 100;
  pair.shimmed.work = 300;
  const Comparison result = compare_rounds({pair, pair});
  EXPECT_EQ(result.verdict, "better");
  EXPECT_EQ(result.explanation, "2.00x less CPU for each unit, 3.00x less time for each unit");
}

TEST(Verdict, ALoadTooLightToMeasureGivesNone) {
  Pair pair;
  pair.native.seconds = pair.native.cpu_seconds = 0.001;
  pair.shimmed.seconds = pair.shimmed.cpu_seconds = 0.005;
  EXPECT_TRUE(is_withheld({pair, pair}, "too little CPU"));
}

TEST(Verdict, NoCpuOnOneSideGivesNoGain) {
  Pair pair;
  pair.native.cpu_seconds = 1;
  for (const Pair& each : {pair, Pair{pair.shimmed, pair.native}}) {
    EXPECT_FALSE(compare_rounds({each, each}).measures[0].gain);
    EXPECT_TRUE(is_withheld({each, each}, "too little CPU"));
  }
}

TEST(Verdict, ProcessesThatAreLostOnBothSidesAreOnlyNoted) {
  Pair pair;
  pair.native.cpu_seconds = 2;
  pair.shimmed.cpu_seconds = 1;
  pair.shimmed.processes_lost = 1;
  EXPECT_TRUE(is_withheld({pair, pair}, "crash"));
  pair.native.processes_lost = 1;
  EXPECT_EQ(compare_rounds({pair, pair}).verdict, "better");
  EXPECT_EQ(compare_rounds({pair, pair}).notes.size(), 1);
}

TEST(Verdict, AServerThatSleepsIsJudgedByTime) {
  Pair pair;
  pair.native.seconds = 5;
  pair.shimmed.seconds = 1;
  EXPECT_EQ(compare_rounds({pair, pair}).explanation, "5.00x less time");
}

TEST(Forecast, OnlyManyThreadsThatOftenSwitchOrStartGain) {
  const auto outcome_if = [](void (*change)(Activity&)) {
    Activity proxy;
    proxy.seconds = proxy.cpu_seconds = 1;
    proxy.most_active_together = 100;
    proxy.kernel_share = 0.9;
    proxy.switches = 100'000;
    proxy.waits[kRunning] = 0.6;
    proxy.waits[kOnDescriptors] = 0.4;
    change(proxy);
    return forecast(proxy).outcome;
  };
  EXPECT_EQ(outcome_if([](Activity&) {}), "gain");
  EXPECT_EQ(outcome_if([](Activity& each) { each.kernel_share = 0.3; }), "small gain");
  EXPECT_EQ(outcome_if([](Activity& each) { each.switches = 20'000; }), "small gain");
  EXPECT_EQ(outcome_if([](Activity& each) { each.switches = 0; }), "no gain");
  EXPECT_EQ(outcome_if([](Activity& each) { each.switches = 0, each.ended_threads_share = 0.6; }), "gain");
  EXPECT_EQ(outcome_if([](Activity& each) { each.ended_processes_share = 0.9; }), "no gain");
  EXPECT_EQ(outcome_if([](Activity& each) { each.own_settings_share = 0.9; }), "no gain");
  EXPECT_EQ(outcome_if([](Activity& each) { each.most_active_together = 4; }), "no gain");
  EXPECT_EQ(outcome_if([](Activity& each) { each.waits[kInEventLoop] = 0.5; }), "gain");
  EXPECT_EQ(outcome_if([](Activity& each) { each.waits[kInEventLoop] = 0.5, each.cpus = 64; }), "no gain");
  EXPECT_EQ(outcome_if([](Activity& each) { each.cpu_seconds = 0.001; }), "unknown");
  EXPECT_EQ(outcome_if([](Activity& each) { each.cpu_seconds = 0.001, each.unaccounted_processes = 9; }),
            "no gain");
}

TEST(Forecast, ThreadsThatMayShareOneLockGainNothingOnOneCpuAndAreUnknownOnMore) {
  Activity interpreter;
  interpreter.seconds = interpreter.cpu_seconds = 1;
  interpreter.most_active_together = 9;
  interpreter.kernel_share = 0.25;
  interpreter.switches = 3000;
  interpreter.waits[kRunning] = 0.7;
  interpreter.waits[kOnEachOther] = 0.3;
  EXPECT_EQ(forecast(interpreter).outcome, "no gain");
  interpreter.cpus = 2;
  for (const double switches : {3000, 9000}) {
    interpreter.switches = switches;
    EXPECT_EQ(forecast(interpreter).outcome, "unknown");
  }
  std::swap(interpreter.waits[kOnEachOther], interpreter.waits[kOnDescriptors]);
  EXPECT_EQ(forecast(interpreter).outcome, "small gain");
}

}  // namespace
}  // namespace coshim::advice
