// The runtime's containers and memory, each against a plain model under seeded random operations.
#include <gtest/gtest.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <bitset>
#include <cstring>
#include <list>
#include <random>
#include <set>
#include <string>
#include <vector>

#include "core/clock.h"
#include "core/list.h"
#include "core/memory.h"
#include "core/stopwatch.h"
#include "core/timer_heap.h"
#include "shim/status/text_file.h"
#include "shim/threads/futex/range_set.h"

namespace coshim {
namespace {

class Seeded : public testing::TestWithParam<unsigned> {
 protected:
  size_t below(size_t limit) { return random_() % limit; }

 private:
  std::mt19937 random_{GetParam()};
};
INSTANTIATE_TEST_SUITE_P(Core, Seeded, testing::Values(1, 2, 3));

TEST_P(Seeded, StopwatchNeverRunsBackwardsNorFarAhead) {
  constexpr Nanoseconds kSlack = 100 * kMicrosecond;
  Stopwatch stopwatch;
  Nanoseconds last = 0;
  for (const Nanoseconds end = now() + 40 * kMillisecond; last < end;) {
    if (below(5000) == 0) usleep(below(300));
    const Nanoseconds reading = below(1000) == 0 ? stopwatch.read_exactly() : stopwatch.read();
    ASSERT_GE(reading, last);
    ASSERT_LE(reading, now() + kSlack);

    last = reading;
  }
}

TEST_P(Seeded, ListKeepsTheOrderOfAModel) {
  struct Item {
    Link<Item> link;
  };
  std::array<Item, 8> items;
  List<Item> list;
  std::list<Item*> model;
  for (int step = 0; step < 5000; ++step) {
    Item& item = items[below(items.size())];
    if (below(8) == 0) {
      ASSERT_EQ(list.pop_front(), model.empty() ? nullptr : model.front());
      if (!model.empty()) model.pop_front();
    } else if (item.link.is_linked()) {
      list.remove(item);
      ASSERT_EQ(model.remove(&item), 1U);
    } else if (below(2) == 0) {
      list.push_back(item);
      model.push_back(&item);
    } else {
      list.push_front(item);
      model.push_front(&item);
    }
    std::list<Item*> seen;
    list.visit([&](Item& each) { return seen.emplace_back(&each) != nullptr; });
    ASSERT_EQ(seen, model);
    ASSERT_EQ(list.back(), model.empty() ? nullptr : model.back());
  }
}

TEST_P(Seeded, TimerHeapAlwaysKnowsTheEarliest) {
  std::array<Timer, 200> timers;
  TimerHeap heap;
  std::set<std::pair<Nanoseconds, Timer*>> model;
  for (int step = 0; step < 20000; ++step) {
    Timer& timer = below(4) == 0 && heap.earliest() ? *heap.earliest() : timers[below(timers.size())];
    const bool was_in = model.erase({timer.time, &timer}) != 0;
    ASSERT_EQ(heap.contains(timer), was_in);
    if (was_in) {
      heap.remove(timer);
    } else {
      timer.time = below(10) == 0 ? kNever - below(3) : static_cast<Nanoseconds>(below(500));
      heap.insert(timer);
      model.insert({timer.time, &timer});
    }
    ASSERT_EQ(heap.earliest() ? heap.earliest()->time : -1, model.empty() ? -1 : model.begin()->first);
  }
}

TEST_P(Seeded, BlocksAreAlignedAndNeverOverlap) {
  struct Block {
    char* data = nullptr;
    size_t size = 0;
    char fill = 0;
  };
  std::vector<Block> blocks(300);
  for (int step = 0; step < 4000; ++step) {
    Block& block = blocks[below(blocks.size())];
    const size_t held = block.data ? usable_size(block.size) : 0;
    ASSERT_EQ(std::string_view(block.data, held), std::string(held, block.fill));
    release(block.data, block.size);
    const size_t size = below(size_t{2} << below(16));
    block = {static_cast<char*>(allocate(size)), size, static_cast<char>(step)};
    ASSERT_NE(block.data, nullptr);
    ASSERT_EQ(reinterpret_cast<uintptr_t>(block.data) % (size != 0 && size % 64 == 0 ? 64 : 16), 0U);
    std::memset(block.data, block.fill, usable_size(size));
  }
  for (const Block& block : blocks) release(block.data, block.size);
}

TEST(Allocator, WastesAtMostAnEighth) {
  for (size_t size = 1; size < 70000; ++size) {
    const size_t usable = usable_size(size);
    ASSERT_TRUE(usable >= size && usable <= size + std::max<size_t>(size / 8, 15)) << size;
    ASSERT_EQ(usable_size(usable), usable);
  }
}

TEST(Allocator, GivesABurstBackToTheSystem) {
  constexpr size_t kBytes = 4096;
  std::vector<void*> blocks(2000);
  for (void*& block : blocks) block = allocate(kBytes);
  for (void* block : blocks) release(block, kBytes);
  const int sink = memfd_create("sink", 0);
  const auto is_mapped = [&](void* block) { return write(sink, block, 1) == 1; };
  EXPECT_LE(std::ranges::count_if(blocks, is_mapped), 64);
  close(sink);
}

TEST(Allocator, RefusesTheImpossible) { EXPECT_EQ(allocate(SIZE_MAX - 100), nullptr); }

TEST(Clock, SumsSaturate) {
  EXPECT_EQ(to_nanoseconds(3, 4), 3 * kSecond + 4);
  EXPECT_EQ(to_nanoseconds(INT64_MAX, 0), kNever);
  EXPECT_EQ(to_nanoseconds(kNever / kSecond, kSecond - 1), kNever);
  EXPECT_FALSE(Deadline::after(kNever - 1).is_set());
  EXPECT_EQ(Deadline::after(-kSecond).remaining(), 0);
  EXPECT_TRUE(is_valid(to_timespec(kNever)));
}

TEST_P(Seeded, RangeSetAgreesWithABitmap) {
  threads::RangeSet set;
  std::bitset<128> model;
  for (int step = 0; step < 2000; ++step) {
    const size_t begin = below(model.size());
    const size_t end = std::min(begin + below(size_t{2} << below(7)), model.size());
    const bool inside = below(2) == 0;
    ASSERT_TRUE(set.assign(begin, end, inside));
    for (size_t i = begin; i < end; ++i) model[i] = inside;
    for (size_t i = 0; i < model.size(); ++i) ASSERT_EQ(set.contains(i), model[i]) << i;
    ASSERT_EQ(set.empty(), model.none());
  }
}

std::vector<std::string> lines_of(const std::string& text) {
  const int fd = memfd_create("text", 0);
  EXPECT_EQ(write(fd, text.data(), text.size()), static_cast<ssize_t>(text.size()));
  TextFile file(("/proc/self/fd/" + std::to_string(fd)).c_str());
  close(fd);
  std::vector<std::string> lines;
  while (const auto line = file.next_line()) lines.emplace_back(*line);
  return lines;
}

TEST_P(Seeded, TextFileReturnsTheStartOfEveryLine) {
  std::string text;
  std::vector<std::string> starts;
  for (int i = 0; i < 300; ++i) {
    std::string line(below(4) == 0 ? 1022 + below(5) : below(size_t{2} << below(12)), ' ');
    for (char& c : line) c = static_cast<char>('a' + below(26));
    text += line + '\n';
    starts.push_back(line.substr(0, 1024));
  }
  EXPECT_EQ(lines_of(text), starts);
}

TEST(TextFile, TheLastLineNeedsNoNewline) {
  EXPECT_EQ(lines_of("one\n\ntwo"), (std::vector<std::string>{"one", "", "two"}));
  EXPECT_EQ(lines_of(std::string(1500, 'x')), std::vector{std::string(1024, 'x')});
  EXPECT_TRUE(lines_of("").empty());
}

TEST(TextFile, AMissingFileHasNoLines) {
  TextFile file("/proc/self/missing");
  EXPECT_FALSE(file.is_open());
  EXPECT_FALSE(file.next_line());
}

}  // namespace
}  // namespace coshim
