// Whatever the machine computes must remain possible in the abstract values that follow it.
#include <gtest/gtest.h>

#include <bitset>
#include <random>

#include "shim/analysis/libc/library.h"
#include "shim/analysis/values/value_joiner.h"

namespace coshim::analysis {
namespace {

// Four registers, with their real contents and with what the analysis knows of them.
struct Path {
  Facts facts;
  std::array<Value, 4> values;
  std::array<int64_t, 4> numbers;
};

class Analysis : public testing::Test {
 protected:
  int64_t any_number() {
    const Wide near[] = {0, 0, 0, 100, min_of(width_), max_of(width_), random_()};
    return sign_extend(near[random_() % std::size(near)] + random_() % 9 - 4, width_);
  }

  Path any_path() {
    Path path;
    for (size_t i = 0; i < path.values.size(); ++i) {
      const int64_t number = path.numbers[i] = any_number();
      const int64_t other = random_() % 3 == 0 ? number : any_number();
      const Intervals set = random_() % 2 == 0 ? Intervals{{std::min(number, other), std::max(number, other)}}
                                               : unite({{number, number}}, {{other, other}});
      path.values[i] = path.facts.one_of(set).truncated(width_);
    }
    return path;
  }

  Value constant(int64_t number) const { return Value(number).truncated(width_); }

  // One instruction, or the side of a branch that the real numbers take.
  void step(Path& path) {
    const size_t i = random_() % 4;
    const size_t j = random_() % 4;
    const int64_t x = path.numbers[i];
    const int64_t y = path.numbers[j];
    const auto sign = static_cast<Sign>(random_() % 2);
    if (random_() % 2 == 0) {
      const auto op = static_cast<Operator>(random_() % 2 == 0 ? random_() % 2 : random_() % 9);
      path.numbers[i] = execute(op, x, y);
      path.values[i] =
          path.facts.view(compute(path.facts, op, path.values[i], path.values[j]), sign).truncated(width_);
      return;
    }
    const bool is_less = sign == Sign::kSigned ? x < y : static_cast<uint64_t>(x) < static_cast<uint64_t>(y);
    const Relation equality = x == y ? Relation::kEqual : Relation::kUnequal;
    EXPECT_TRUE(random_() % 3 == 0 ? path.facts.assume(path.values[i], equality, path.values[j], sign)
                : is_less          ? path.facts.assume(path.values[i], Relation::kLess, path.values[j], sign)
                          : path.facts.assume(path.values[j], Relation::kAtMost, path.values[i], sign));
  }

  int64_t execute(Operator op, uint64_t x, uint64_t y) const {
    const uint64_t by = y & (width_ == 8 ? 63 : 31);
    const uint64_t results[] = {x + y,
                                x - y,
                                x * y,
                                x & y,
                                x | y,
                                x ^ y,
                                x << by,
                                (x & static_cast<uint64_t>(modulus(width_) - 1)) >> by,
                                static_cast<uint64_t>(static_cast<int64_t>(x) >> by)};
    return sign_extend(results[static_cast<int>(op)], width_);
  }

  bool allows(Path path, const std::array<int64_t, 4>& numbers) const {
    for (size_t i = 0; i < numbers.size(); ++i) {
      if (!path.facts.assume(path.values[i], Relation::kEqual, constant(numbers[i]), Sign::kSigned))
        return false;
    }
    return true;
  }

  int width_ = 8;
  std::mt19937_64 random_{1};
  std::vector<std::byte> space_ = std::vector<std::byte>(64 << 20);
  Arena arena_{space_};
};

TEST_F(Analysis, ArithmeticBranchesAndJoinsKeepTheRealNumbers) {
  for (int round = 0; round < 5000 && !HasFailure(); ++round) {
    SCOPED_TRACE(round);
    width_ = 1 << random_() % 4;
    Path ours = any_path();
    for (int lap = 0; lap < 5; ++lap) {
      Path theirs = ours;
      for (uint64_t steps = random_() % 4; steps-- > 0;) step(theirs);
      if (random_() % 2 == 0) step(ours);
      ASSERT_TRUE(allows(theirs, theirs.numbers));
      ValueJoiner joiner(ours.facts, theirs.facts, random_() % 4 != 0);
      for (size_t i = 0; i < ours.values.size(); ++i)
        joiner.add(ours.values[i], theirs.values[i], i == 3 ? Span{1, 100} : Span{});
      joiner.finish();
      ASSERT_TRUE(allows(ours, ours.numbers));
      ASSERT_TRUE(allows(ours, theirs.numbers));
      if (random_() % 2 == 0) ours.numbers = theirs.numbers;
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
        bits.set(at, step % 3 != 0);
      }
      ASSERT_EQ(spans.first_in(span), first);
      ASSERT_EQ(spans.covers(span), is_covered);
      step % 3 != 0 ? spans.add(span) : spans.remove(span);
    }
  }
}

TEST_F(Analysis, VariantsOfFunctionsShareTheirModels) {
  for (const auto& [variant, plain] : {std::pair("__isoc23_sscanf", "sscanf"), std::pair("open64", "open"),
                                       std::pair("fwrite_unlocked", "fwrite")}) {
    EXPECT_NE(find_model(plain), nullptr);
    EXPECT_EQ(find_model(variant), find_model(plain));
  }
  for (const char* name : {"", "__", "__chk", "64", "swapcontext", "readx", "fork", "connect"})
    EXPECT_EQ(find_model(name), nullptr) << name;
}

}  // namespace
}  // namespace coshim::analysis
