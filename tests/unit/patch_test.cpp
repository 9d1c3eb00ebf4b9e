// The rewriter on the libc that this test runs on. patch_generated_test.cpp gives it harder code.
#include "shim/x86_64/patch/patch.h"

#include <dlfcn.h>
#include <gnu/libc-version.h>
#include <gtest/gtest.h>
#include <netdb.h>
#include <spawn.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <fstream>
#include <map>
#include <mutex>
#include <set>
#include <thread>

#include "shim/x86_64/patch/plan.h"
#include "tests/unit/patch_entry.h"

namespace coshim::patch {
namespace {

using code::Module;

constexpr int kSkipped = 77;
constexpr int kSetMdwe = 65;  // PR_SET_MDWE, from Linux 6.3.
constexpr int kRefuseExecGain = 1;

int wait_for(pid_t child) {
  int status = 0;
  return waitpid(child, &status, 0) == child && WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

// Patching cannot be undone, so each test does it in a process of its own.
void in_child(void (*body)()) {
  fflush(nullptr);
  const pid_t child = fork();
  if (child == 0) {
    alarm(30);
    body();
    fflush(nullptr);
    _exit(testing::Test::HasFailure());
  }
  const int status = wait_for(child);
  if (status == kSkipped) GTEST_SKIP() << "the kernel lacks a feature";
  EXPECT_EQ(status, 0);
}

void patch() {
  const std::optional<Refusal> refusal = patch_libc(patch_test_entry);
  ASSERT_STREQ(refusal ? refusal->reason : "", "");
}

Module module_at(uintptr_t address) {
  const std::optional<Module> module = Module::containing(address);
  if (!module) abort();
  return *module;
}

Module libc() { return module_at(reinterpret_cast<uintptr_t>(gnu_get_libc_version())); }

std::string code_of(const Module& module) {
  std::string bytes;
  for (const Elf64_Phdr& segment : module.headers()) {
    const code::Range range = module.range_of(segment);
    if (Module::is_code(segment)) bytes.append(reinterpret_cast<const char*>(range.begin), range.size());
  }
  return bytes;
}

bool has_writable_code() {
  std::ifstream maps("/proc/self/maps");
  for (std::string line; getline(maps, line);) {
    if (line.find(" rwx") != std::string::npos) return true;
  }
  return false;
}

void use_stdio() {
  FILE* file = tmpfile();
  fprintf(file, "%d\n", 42);
  rewind(file);
  char line[8] = "";
  EXPECT_STREQ(fgets(line, sizeof line, file), "42\n");
  fclose(file);
}

void use_threads() {
  std::mutex mutex;
  int sum = 0;
  {
    std::jthread threads[8];
    for (std::jthread& thread : threads) {
      thread = std::jthread([&] {
        const std::lock_guard lock(mutex);
        usleep(100);
        ++sum;
      });
    }
  }
  EXPECT_EQ(sum, 8);
}

void use_fork() {
  const pid_t child = fork();
  if (child == 0) _exit(!patch_libc(patch_test_entry) && getppid() == patch_test_answer ? 3 : 1);
  EXPECT_EQ(wait_for(child), 3);
}

void use_vfork() {
  const pid_t child = vfork();
  if (child == 0) _exit(4);
  EXPECT_EQ(wait_for(child), 4);
}

void use_spawn() {
  const char* arguments[] = {"sh", "-c", "exit 5", nullptr};
  pid_t child = 0;
  ASSERT_EQ(posix_spawnp(&child, "sh", nullptr, nullptr, const_cast<char**>(arguments), environ), 0);
  EXPECT_EQ(wait_for(child), 5);
}

void use_signals() {
  static volatile sig_atomic_t caught;
  signal(SIGUSR1, [](int number) { caught = number; });
  raise(SIGUSR1);
  EXPECT_EQ(caught, SIGUSR1);
}

void use_loader() { EXPECT_NE(dlopen("libresolv.so.2", RTLD_NOW), nullptr); }

void use_resolver() {
  addrinfo hints{};
  hints.ai_flags = AI_NUMERICSERV | AI_NUMERICHOST | AI_ADDRCONFIG;
  addrinfo* found = nullptr;
  ASSERT_EQ(getaddrinfo("127.0.0.1", "80", &hints, &found), 0);
  EXPECT_EQ(found->ai_family, AF_INET);
  freeaddrinfo(found);
}

void use_errno() {
  EXPECT_EQ(close(-1), -1);
  EXPECT_EQ(errno, EBADF);
}

TEST(Patch, LibcWorksThroughTheEntry) {
  in_child([] {
    patch();
    EXPECT_FALSE(has_writable_code());
    for (auto use : {use_stdio, use_threads, use_fork, use_vfork, use_spawn, use_signals, use_loader,
                     use_resolver, use_errno}) {
      const long before = patch_test_calls;
      use();
      EXPECT_GT(patch_test_calls, before);
    }
  });
}

TEST(Patch, MapsAddressesBothWays) {
  in_child([] {
    patch();
    ASSERT_EQ(getppid(), patch_test_answer);
    const uintptr_t after = patch_test_return_address;
    const uintptr_t site = after - kSyscallSize;
    const uintptr_t done = resume_address(after);
    EXPECT_NE(libc().segment_at(after), nullptr);
    EXPECT_FALSE(in_stub(after));
    ASSERT_TRUE(in_stub(done));
    EXPECT_EQ(original_address(done), after);
    EXPECT_EQ(original_address(done - kSyscallSize), site);
    EXPECT_EQ(memcmp(reinterpret_cast<void*>(done - kSyscallSize), "\x0f\x05", 2), 0);
    EXPECT_EQ(memcmp(reinterpret_cast<void*>(resume_address(site)), "\x48\x8d\x64\x24\x80", 5), 0);
    for (const uintptr_t other : {uintptr_t{0}, site + 1, done - 1, UINTPTR_MAX}) {
      EXPECT_EQ(original_address(other), other);
      EXPECT_EQ(resume_address(other), other);
    }
  });
}

TEST(Patch, FindsRoomAfterTheProgramHasMappedGigabytes) {
  in_child([] {
    // Small pieces first fill the holes near libc.
    for (int i = 0; i < 4096; ++i) {
      const size_t size = i < 4092 ? size_t{1} << 14 : size_t{1} << 30;
      ASSERT_NE(mmap(nullptr, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), MAP_FAILED);
    }
    patch();
    EXPECT_EQ(getppid(), patch_test_answer);
  });
}

TEST(Patch, ChangesNothingWherePolicyForbidsIt) {
  in_child([] {
    if (prctl(kSetMdwe, kRefuseExecGain, 0, 0, 0) != 0) _exit(kSkipped);
    const std::string before = code_of(libc());
    const Refusal refusal = patch_libc(patch_test_entry).value_or(Refusal{"", 0});
    EXPECT_STREQ(refusal.reason, "the system's policy forbids changing code");
    EXPECT_TRUE(code_of(libc()) == before);
    EXPECT_FALSE(has_writable_code());
    use_stdio();
    EXPECT_EQ(patch_test_calls, 0);
  });
}

// A module as objdump sees it.
struct Disassembly {
  explicit Disassembly(const Module& module) {
    FILE* pipe = popen((std::string("objdump -d --no-show-raw-insn ") + module.name()).c_str(), "r");
    for (char line[1024]; fgets(line, sizeof line, pipe) != nullptr;) {
      char* rest = nullptr;
      const uintptr_t address = module.base() + strtoul(line, &rest, 16);
      if (strncmp(rest, " <", 2) == 0) targets.insert(address);
      if (strncmp(rest, ":\t", 2) != 0) continue;
      const std::string& text = instructions[address] = rest + 2;
      // Every address that objdump resolves is followed by a symbol.
      if (const size_t symbol = text.find(" <"); symbol != std::string::npos) {
        targets.insert(module.base() + strtoul(&text[text.rfind(' ', symbol - 1)], nullptr, 16));
      }
    }
    EXPECT_EQ(pclose(pipe), 0);
  }

  bool mentions(code::Range range, const char* word) const {
    return std::any_of(instructions.lower_bound(range.begin), instructions.lower_bound(range.end),
                       [&](const auto& entry) { return entry.second.find(word) != std::string::npos; });
  }
  bool has_target(uintptr_t begin, uintptr_t end) const {
    return targets.lower_bound(begin) != targets.lower_bound(end);
  }

  std::map<uintptr_t, std::string> instructions;
  std::set<uintptr_t> targets;
};

TEST(Patch, RememberedStepsAgreeWithZydis) {
  const Module module = libc();
  const code::Decoder& decoder = *code::Decoder::load();
  StepReader reader(decoder);
  ASSERT_GT(module.function_count(), 1000U);
  for (size_t i = 0; i < module.function_count(); ++i) {
    const code::Function function = module.function(i);
    code::Instruction expected;
    for (uintptr_t at = function.begin; decoder.decode_minimal(at, function.end, expected);
         at = expected.end()) {
      Step step{};
      ASSERT_TRUE(reader.read(at, function.end, step));
      ASSERT_EQ(step.end(), expected.end());
      ASSERT_EQ(step.target, expected.branch_target().value_or(expected.rip_relative_target().value_or(0)));
    }
  }
}

TEST(Patch, PlanAgreesWithObjdump) {
  for (const Module& module : {libc(), module_at(getauxval(AT_BASE))}) {
    Plan plan;
    ASSERT_FALSE(plan.add(*code::Decoder::load(), module));
    ASSERT_GT(plan.windows().size(), 20U);
    const Disassembly listing(module);
    std::set<uintptr_t> covered;
    for (const Window& window : plan.windows()) {
      SCOPED_TRACE(testing::Message() << module.name() << std::hex << " " << window.begin() - module.base());
      EXPECT_FALSE(listing.has_target(window.begin() + 1, window.end()));
      EXPECT_FALSE(window.island != 0 && listing.has_target(window.island, window.island + kJumpSize));
      EXPECT_FALSE(listing.mentions({window.begin(), window.end()}, "call   "));
      for (const Step& step : window.steps) {
        EXPECT_TRUE(listing.instructions.contains(step.address));
        covered.insert(step.address);
      }
    }
    for (const auto& [address, text] : listing.instructions) {
      if (!text.starts_with("syscall")) continue;
      const code::Function function = module.function_at(address).value_or(code::Function{});
      const bool is_exempt = function.is_signal_frame || listing.mentions(function, "%ymm") ||
                             listing.mentions(function, "%zmm") || listing.mentions(function, "%st");
      EXPECT_NE(covered.contains(address), is_exempt) << module.name() << " " << address - module.base();
    }
  }
}

}  // namespace
}  // namespace coshim::patch
