#include "shim/settings/settings.h"

#include <gtest/gtest.h>

#include <filesystem>
#include <random>
#include <string>
#include <vector>

#include "shim/settings/printable.h"

namespace coshim {
namespace {

Settings parsed(OptionId id, const std::string& text) {
  Settings settings;
  EXPECT_TRUE(parse_option(id, text.c_str(), settings)) << text;
  return settings;
}

bool allowed(OptionId id, const std::string& text) {
  Settings settings;
  return parse_option(id, text.c_str(), settings);
}

std::string expanded(const std::string& pattern, pid_t pid) {
  char out[PATH_MAX];
  const bool fits = expand_stats_path(pattern.c_str(), pid, out);
  EXPECT_TRUE(fits || out[0] == '\0');
  return fits ? out : "refused";
}

TEST(Settings, LoopsAreAutoOrInRange) {
  EXPECT_EQ(parsed(OptionId::kLoops, " AUTO\n").loops, 0U);
  for (unsigned n = 1; n <= kMaxLoops; ++n) {
    EXPECT_EQ(parsed(OptionId::kLoops, " " + std::to_string(n) + "\t").loops, n);
  }
  for (const char* bad : {"0", "-1", "1025", "4294967297", "2x", "1 2", "1.5", "0x2"}) {
    EXPECT_FALSE(allowed(OptionId::kLoops, bad)) << bad;
  }
}

TEST(Settings, SwitchesTakeTheUsualWords) {
  for (const char* yes : {"1", "yes", "Y", " On ", "TRUE"}) EXPECT_TRUE(parsed(OptionId::kPin, yes).pin);
  for (const char* no : {"0", "No", "n", "off\r\n", "False"}) {
    EXPECT_FALSE(parsed(OptionId::kChildren, no).children);
  }
  EXPECT_TRUE(parsed(OptionId::kVerbose, "1").verbose);
  for (const char* bad : {"2", "yess", "o", "\x11"}) EXPECT_FALSE(allowed(OptionId::kVerbose, bad)) << bad;
}

TEST(Settings, OverlapIsNeverForcedByAVagueWord) {
  EXPECT_EQ(parsed(OptionId::kOverlap, "Always ").overlap, Overlap::kAlways);
  EXPECT_EQ(parsed(OptionId::kOverlap, "never").overlap, Overlap::kNever);
  EXPECT_EQ(parsed(OptionId::kOverlap, "off").overlap, Overlap::kNever);
  EXPECT_EQ(parsed(OptionId::kOverlap, "auto").overlap, Overlap::kAuto);
  EXPECT_FALSE(allowed(OptionId::kOverlap, "yes"));
}

TEST(Settings, BlankRestoresEveryDefault) {
  Settings settings{3, true, Overlap::kNever, "/x", true, false};
  for (const Option& option : kOptions) EXPECT_TRUE(parse_option(option.id, " ", settings));
  const Settings defaults;
  EXPECT_EQ(settings.loops, defaults.loops);
  EXPECT_EQ(settings.pin, defaults.pin);
  EXPECT_EQ(settings.overlap, defaults.overlap);
  EXPECT_STREQ(settings.stats, defaults.stats);
  EXPECT_EQ(settings.verbose, defaults.verbose);
  EXPECT_EQ(settings.children, defaults.children);
}

TEST(Settings, BadVariablesAreReportedAndKeepTheDefault) {
  static std::vector<std::string> reports;
  setenv("COSHIM_LOOPS", "\033[2Jmany", 1);
  setenv("COSHIM_OVERLAP", "never", 1);
  Settings settings;
  read_settings(settings, [](const char* variable, const char* value, const char* what) {
    reports.push_back(std::string(variable) + "|" + value + "|" + what);
  });
  unsetenv("COSHIM_LOOPS");
  unsetenv("COSHIM_OVERLAP");
  EXPECT_EQ(reports, std::vector<std::string>{"COSHIM_LOOPS|\\x1b[2Jmany|auto, or a number from 1 to 1024"});
  EXPECT_EQ(settings.loops, 0U);
  EXPECT_EQ(settings.overlap, Overlap::kNever);
}

TEST(StatsPath, ExpandsThePidAndPercent) {
  EXPECT_EQ(expanded("/a/%p.%%p.%p", 120), "/a/120.%p.120");
  EXPECT_EQ(expanded("/a/%d", 1), "refused");
  EXPECT_EQ(expanded("/a/%", 1), "refused");
  EXPECT_EQ(expanded(std::string(PATH_MAX - 3, 'a') + "%p", 12).size(), PATH_MAX - 1U);
  EXPECT_EQ(expanded(std::string(PATH_MAX - 3, 'a') + "%p", 123), "refused");
}

TEST(StatsPath, RefusesWhatCouldNeverBeWritten) {
  EXPECT_FALSE(allowed(OptionId::kStats, "/tmp/"));
  EXPECT_FALSE(allowed(OptionId::kStats, "/tmp/100%"));
  EXPECT_FALSE(allowed(OptionId::kStats, "/" + std::string(PATH_MAX - 5, 'a') + "%p"));
}

TEST(StatsPath, IsAnchoredAtTheWorkingDirectoryWhateverItsName) {
  namespace fs = std::filesystem;
  const fs::path before = fs::current_path();
  const fs::path odd = fs::canonical(testing::TempDir()) / ("100%p " + std::to_string(getpid()));
  fs::create_directory(odd);
  fs::current_path(odd);
  EXPECT_EQ(expanded(parsed(OptionId::kStats, "s.%p").stats, 7), odd / "s.7");
  fs::remove(odd);
  EXPECT_FALSE(allowed(OptionId::kStats, "s"));
  fs::current_path("/");
  EXPECT_STREQ(parsed(OptionId::kStats, "s").stats, "/s");
  fs::current_path(before);
}

TEST(StatsPath, RandomPatternsAgreeWithAModel) {
  std::mt19937 random(1);
  for (int round = 0; round < 500; ++round) {
    const auto pid = static_cast<pid_t>(1 + random() % (1U << (1 + random() % 22)));
    const std::pair<std::string, std::string> pieces[] = {
        {"%p", std::to_string(pid)}, {"%%", "%"}, {"p", "p"}, {"/ ", "/ "}};
    std::string pattern;
    std::string expected;
    for (size_t n = random() % 3000; n > 0; --n) {
      const auto& [from, to] = pieces[random() % std::size(pieces)];
      pattern += from;
      expected += to;
    }
    ASSERT_EQ(expanded(pattern, pid), expected.size() < PATH_MAX ? expected : "refused");
  }
}

TEST(Printable, RandomBytesComeOutWholeOrCutAndAlwaysPrintable) {
  std::mt19937 random(2);
  for (int round = 0; round < 5000; ++round) {
    std::string text(random() % 20, '\0');
    for (char& c : text) c = static_cast<char>(random());
    std::vector<char> all(4 * text.size() + 4);
    std::vector<char> small(4 + random() % 40);
    make_printable(text, all);
    make_printable(text, small);
    const std::string whole = all.data();
    const std::string shown = small.data();
    for (const char c : whole) ASSERT_TRUE(c >= ' ' && c <= '~');
    ASSERT_GE(whole.size(), text.size());
    ASSERT_LT(shown.size(), small.size());
    ASSERT_EQ(shown, whole.size() < small.size() ? whole : whole.substr(0, shown.size() - 3) + "...");
  }
}

}  // namespace
}  // namespace coshim
