// Whatever the machine can compute from the members of two values must be a member of the abstract result.
#include <gtest/gtest.h>

#include <bitset>
#include <random>

#include "shim/x86_64/analysis/arithmetic.h"
#include "shim/x86_64/analysis/conditions.h"
#include "shim/x86_64/analysis/effects.h"

namespace coshim::analysis {
namespace {

constexpr int kRounds = 100'000;

class Analysis : public testing::Test {
 protected:
  struct Sample {
    int64_t member;
    Value value;
  };

  int64_t any_number(int width) {
    const int64_t near[] = {0, 0, 100, min_of(width), max_of(width), static_cast<int64_t>(random_())};
    return sign_extend(near[random_() % std::size(near)] + random_() % 9 - 4, width);
  }

  // Input may overflow, unlike a counter.
  Sample any_sample(int width) {
    std::array<int64_t, 3> numbers = {any_number(width), any_number(width), any_number(width)};
    std::ranges::sort(numbers);
    if (random_() % 3 == 0) numbers.fill(numbers[1]);
    Value value;
    for (const int64_t n : numbers) value = join(value, Value::number(n, width).with(Value::kFromData));
    return {numbers[random_() % 3], value};
  }

  int any_width() { return 1 << random_() % 4; }

  static bool holds(const Value& value, int64_t n) {
    if (value.targets != 0) return value.exact() == n;
    return value.lo <= n && n <= value.hi &&
           (value.stride == 0 ? n == value.lo : (static_cast<uint64_t>(n) - value.lo) % value.stride == 0);
  }

  std::mt19937_64 random_{1};
  std::vector<std::byte> space_ = std::vector<std::byte>(4 << 20);
  Arena arena_{space_};
  Image image_;
  Universe universe_{image_, 0};
};

TEST_F(Analysis, ArithmeticCoversTheMachine) {
  for (int round = 0; round < kRounds; ++round) {
    const int width = any_width();
    const auto op = static_cast<Operator>(random_() % 9);
    const auto [x, a] = any_sample(width);
    const auto [y, b] = any_sample(width);
    const int64_t result = compute(op, Value::number(x, width), Value::number(y, width)).exact().value_or(0);
    ASSERT_TRUE(holds(compute(op, a, b), result))
        << "operator " << static_cast<int>(op) << " on " << x << ", " << y << " at width " << width;
  }
}

TEST_F(Analysis, ResizingJoiningAndWideningKeepMembers) {
  for (int round = 0; round < kRounds; ++round) {
    const int from = any_width();
    const int to = any_width();
    const auto [x, a] = any_sample(from);
    const auto [y, b] = any_sample(from);
    const uint64_t bits = x & (~uint64_t{0} >> (64 - 8 * from));
    ASSERT_TRUE(holds(a.resized(to), sign_extend(bits, to))) << x << " from " << from << " to " << to;
    for (const Value& both : {join(a, b), widen(a, b, any_number(from))}) {
      ASSERT_TRUE(holds(both, x) && holds(both, y)) << x << " and " << y;
    }
  }
}

TEST_F(Analysis, BranchesKeepTheValuesThatTakeThem) {
  for (int round = 0; round < kRounds; ++round) {
    const int width = any_width();
    const auto [x, a] = any_sample(width);
    const auto [y, b] = any_sample(width);
    const auto ux = static_cast<uint64_t>(x);
    const auto uy = static_cast<uint64_t>(y);
    const std::pair<unsigned, bool> outcomes[] = {
        {2, ux < uy}, {4, x == y}, {6, ux <= uy}, {12, x < y}, {14, x <= y}};
    for (const auto& [condition, is_true] : outcomes) {
      State state;
      state.flags = {Comparison::kSubtraction, a, b};
      ASSERT_TRUE(can_hold(state.flags, condition + !is_true)) << x << " against " << y;
      assume(state, condition + !is_true);
      ASSERT_TRUE(holds(state.flags.left, x) && holds(state.flags.right, y)) << x << " against " << y;
    }
  }
}

TEST_F(Analysis, SpanSetsAgreeWithBitSets) {
  for (int round = 0; round < 1000; ++round) {
    SpanSet spans;
    std::bitset<128> bits;
    for (int step = 0; step < 20; ++step) {
      const uintptr_t begin = random_() % 120;
      const Span span = {begin, begin + 1 + random_() % 8};
      std::optional<uintptr_t> first;
      bool is_covered = true;
      for (uintptr_t at = span.begin; at < span.end; ++at) {
        if (bits[at] && !first) first = at;
        is_covered &= bits[at];
        bits.set(at);
      }
      ASSERT_EQ(spans.first_in(span), first);
      ASSERT_EQ(spans.covers(span), is_covered);
      spans.add(span);
    }
  }
}

TEST_F(Analysis, VariantsOfFunctionsShareTheirEffects) {
  const auto first_verb = [](const char* name) {
    return find_effect(name).value_or(Effect{{}}).front().verb;
  };
  EXPECT_EQ(first_verb("__isoc23_sscanf"), verb("str"));
  EXPECT_EQ(first_verb("__pread64_chk"), verb("at"));
  EXPECT_EQ(first_verb("fwrite_unlocked"), verb("out"));
  EXPECT_EQ(first_verb("_ZNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEE9push_backEc"), verb("edit"));
  for (const char* name : {"", "__", "__chk", "64", "swapcontext", "readx"})
    EXPECT_FALSE(find_effect(name)) << name;
}

}  // namespace
}  // namespace coshim::analysis
