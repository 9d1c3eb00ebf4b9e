// The analysis, on compiled accept loops with some bytes changed. The changed code is read and never run.
//
// The input is a loop's number, the mode, and then pairs of a distance from accept's return and a byte.
#include "shim/analysis/analysis.h"

#include <dlfcn.h>
#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csetjmp>
#include <csignal>
#include <cstring>
#include <string_view>

#include "shim/status/memory_map.h"
#include "tests/fuzz/require.h"

extern "C" {
extern void (*const loops[])(int);
extern const size_t loop_count;
void* __real_dlsym(void* handle, const char* name);
int __real_sigaction(int number, const struct sigaction* action, struct sigaction* old);
}
std::optional<coshim::Mapping> real_next(coshim::MemoryMap& map) asm("__real__ZN6coshim9MemoryMap4nextEv");
std::optional<coshim::Mapping> wrapped_next(coshim::MemoryMap& map) asm("__wrap__ZN6coshim9MemoryMap4nextEv");

namespace {

using namespace coshim::analysis;

using Code = std::array<uint8_t, 256>;

std::span<const uint8_t> input;
uintptr_t stack_end;
bool is_analysing;
jmp_buf way_out;

void write_code(uintptr_t address, const Code& code) {
  const size_t skipped = address % 4096;
  auto* page = reinterpret_cast<uint8_t*>(address - skipped);
  REQUIRE(mprotect(page, skipped + code.size(), PROT_READ | PROT_WRITE) == 0);
  std::ranges::copy(code, page + skipped);
  REQUIRE(mprotect(page, skipped + code.size(), PROT_READ | PROT_EXEC) == 0);
}

void check(const Verdict& verdict, const AcceptSite& site) {
  const std::string_view reason(verdict.reason, strnlen(verdict.reason, sizeof verdict.reason));
  REQUIRE(reason.size() < sizeof verdict.reason && reason.empty() == (verdict.outcome == Outcome::kOverlap));
  REQUIRE(std::ranges::none_of(reason, [](unsigned char c) { return c < ' '; }));
  REQUIRE(verdict.stack_write_end >= site.stack_pointer);
  uintptr_t end = 0;
  for (const auto& range : verdict.scratch()) {
    REQUIRE(range.size() != 0 && range.begin >= end);
    end = range.end;
  }
}

}  // namespace

// These two hide the sanitizers' own functions and signal handlers from the analysis.
extern "C" [[clang::disable_sanitizer_instrumentation]] void* __wrap_dlsym(void* handle, const char* name) {
  return __real_dlsym(is_analysing && handle == RTLD_DEFAULT ? RTLD_NEXT : handle, name);
}

extern "C" int __wrap_sigaction(int number, const struct sigaction* action, struct sigaction* old) {
  return is_analysing ? -1 : __real_sigaction(number, action, old);
}

// And this its shadow memory, which instrumented code cannot read, and which a changed constant may point at.
std::optional<coshim::Mapping> wrapped_next(coshim::MemoryMap& map) {
  constexpr uintptr_t kShadowBegin = 0x7fff8000, kShadowEnd = 0x10007fff8000;
  auto mapping = real_next(map);
  while (mapping && mapping->begin < kShadowEnd && mapping->end > kShadowBegin) mapping = real_next(map);
  return mapping;
}

extern "C" int probe_accept(int listener, sockaddr*, socklen_t*, const coshim::AcceptCaller* caller) {
  AcceptSite site = site_of(*caller);
  site.listener = listener;
  site.stack_end = stack_end;
  const Code original = *reinterpret_cast<const Code*>(site.return_address);
  Code changed = original;
  for (size_t i = 2; i + 1 < input.size(); i += 2) changed[input[i]] = input[i + 1];
  write_code(site.return_address, changed);

  static Verdict verdict;
  errno = EDOM;
  is_analysing = true;
  analyse(site, input[1] % 4 == 3 ? Mode::kBestEffort : Mode::kProve, verdict);
  is_analysing = false;
  REQUIRE(errno == EDOM);
  check(verdict, site);

  write_code(site.return_address, original);
  longjmp(way_out, 1);
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  if (size < 2) return 0;
  input = {data, size};
  stack_end = reinterpret_cast<uintptr_t>(__builtin_frame_address(0));
  if (setjmp(way_out) == 0) loops[data[0] % loop_count](-1);
  return 0;
}
