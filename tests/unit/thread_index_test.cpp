// Holds ThreadIndex against a plain search, and counts the slots that it looks at.
#include "shim/threads/scheduler/thread_index.h"

#include <gtest/gtest.h>

#include <map>
#include <memory>
#include <random>
#include <set>

namespace coshim::threads {
namespace {

TEST(ThreadIndex, FindsWhatAPlainSearchFinds) {
  std::mt19937_64 random(13);
  const auto index = std::make_unique<ThreadIndex>();
  std::map<size_t, uint64_t> marks;
  for (int step = 0; step < 3000; ++step) {
    const size_t slot = random() % 8 * (ThreadIndex::kSlots - 40) / 7 + random() % 40;
    const uint64_t wanted = uint64_t{1} << random() % 64;
    const uint64_t given = uint64_t{1} << random() % 64;
    index->mark(slot, given);
    marks[slot] = (marks[slot] & random()) | given;
    std::set<size_t> expected, found;
    for (const auto& [each, own] : marks)
      if (own & wanted) expected.insert(each);
    const bool stops = step % 2 == 0;
    const auto accept = [&](size_t each) { return found.insert(each).second && stops; };
    ASSERT_EQ(index->find(
                  wanted, [&](size_t each) { return marks[each]; }, accept),
              stops && !expected.empty());
    if (stops && !expected.empty()) expected = {*expected.begin()};
    ASSERT_EQ(found, expected);
  }
}

TEST(ThreadIndex, LooksAtStaleSlotsOnce) {
  constexpr size_t kThreads = 500000;
  const auto index = std::make_unique<ThreadIndex>();
  for (size_t slot = 0; slot < kThreads; ++slot) index->mark(slot, ~uint64_t{0});
  size_t looks = 0;
  const auto marks_of = [&](size_t slot) -> uint64_t { return ++looks, slot == kThreads - 1 ? 1 : 0; };
  const auto accept = [](size_t) { return true; };
  EXPECT_FALSE(index->find(2, marks_of, accept));
  looks = 0;
  EXPECT_FALSE(index->find(4, marks_of, accept));
  EXPECT_TRUE(index->find(1, marks_of, accept));
  EXPECT_LE(looks, 16U);
}

}  // namespace
}  // namespace coshim::threads
