// Holds the table of system calls against the kernel's headers, and its columns against each other.
#include <gtest/gtest.h>

#include <map>
#include <set>
#include <string>

#include "shim/syscalls/table.h"

namespace coshim::syscalls {
namespace {

struct Entry {
  std::string name;
  long number;
  std::string io = "to_kernel";
  std::string threads = "serve_io";
};

const Entry kEntries[] = {
#define CALL(name, ...) {#name, nr::name},
#define HANDLED(name, arguments, blocking, traits, io, threads) {#name, nr::name, #io, #threads},
#include "shim/syscalls/table.inc"
};

TEST(Syscalls, EveryCallInTheHeadersHasARowWithItsNumber) {
  const std::map<std::string, long> installed = {
#include "installed_syscalls.inc"
  };
  std::map<std::string, long> listed;
  for (const Entry& entry : kEntries) listed[entry.name] = entry.number;
  ASSERT_GT(installed.size(), 300U);
  for (const auto& [name, number] : installed) {
    ASSERT_TRUE(listed.contains(name)) << name;
    EXPECT_EQ(listed[name], number) << name;
  }
}

// x86-64 has no calls from 337 to 423, so that later ones have the same number on every processor.
TEST(Syscalls, NumbersAreDistinctAndLeaveNoGap) {
  std::set<long> numbers;
  for (const Entry& entry : kEntries) {
    EXPECT_GE(entry.number, 0) << entry.name;
    EXPECT_TRUE(numbers.insert(entry.number).second) << entry.name;
  }
  for (long number = 0; number <= *numbers.rbegin(); ++number)
    EXPECT_EQ(numbers.contains(number), number < 337 || number > 423) << number;
}

TEST(Syscalls, ACallThatTheProcessorLacksMatchesNoNumber) {
  EXPECT_LT(number_from("__NR_open", Index::open), INT_MIN);
  EXPECT_NE(number_from("__NR_open", Index::open), number_from("__NR_poll", Index::poll));
  // An unknown call may change its thread's state, and so gets a kernel thread.
  for (const long number : {-1L, 400L, kNumbers, LONG_MIN}) EXPECT_EQ(row_of(number).traits, kSets);
}

TEST(Syscalls, RowsHaveWhatTheirHandlersRead) {
  for (const Entry& entry : kEntries) {
    SCOPED_TRACE(entry.name);
    const Row row = row_of(entry.number);
    EXPECT_EQ(std::string(row.arguments).find_first_not_of("fpt-"), std::string::npos);
    EXPECT_TRUE(row.blocking != kPark || entry.io != "to_kernel");
    EXPECT_TRUE(!has(entry.number, kShortcut) || row.blocking == kPark);
    // The dispatcher skips a hot call's handler unless only_passes_on knows it.
    const std::set<std::string> skippable = {"serve_io", "serve_reading", "serve_write"};
    EXPECT_TRUE(!has(entry.number, kHot) || skippable.contains(entry.threads));
    const bool names_thread = entry.threads.ends_with("_thread") || entry.threads == "sys_priority";
    EXPECT_TRUE(!names_thread || row.find('t') >= 0);
    EXPECT_TRUE(entry.threads != "serve_path" || row.find('p') >= 0 || row.find('f') == 0);
  }
}

// A wrong mark would open a hole in the program's seccomp filter.
TEST(Syscalls, TheRuntimeClaimsNoCallThatNamesAPathOrMovesData) {
  for (const Entry& entry : kEntries) {
    if (!has(entry.number, kOwn)) continue;
    EXPECT_LT(row_of(entry.number).find('p'), 0) << entry.name;
    EXPECT_TRUE(entry.io == "to_kernel" || entry.name.find("poll") != std::string::npos) << entry.name;
  }
}

}  // namespace
}  // namespace coshim::syscalls
