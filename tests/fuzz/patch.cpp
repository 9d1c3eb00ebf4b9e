// The rewriter, on any bytes as code. None of it is run. 0xf1 ends a function, and 0xd6 is a `syscall`.
#include <algorithm>

#include "shim/x86_64/patch/stubs.h"
#include "tests/fuzz/require.h"
#include "tests/unit/patch_image.h"

using namespace coshim;
using namespace coshim::patch;

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  constexpr size_t kMostBytes = 64;  // The unwind tables of that many functions still fit.
  Image image;
  for (const uint8_t byte : std::span(data, std::min(size, kMostBytes))) {
    if (byte == 0xf1)
      image.end_function();
    else if (byte == 0xd6)
      image.out.bytes({0x0f, 0x05});
    else
      image.out.bytes({byte});
  }
  const code::Module module = image.finish();
  const auto* code = reinterpret_cast<const uint8_t*>(image.base);
  std::vector<uint8_t> expected(code, code + Image::kPage);

  Plan plan;
  Stubs stubs;
  if (!plan.add(*code::Decoder::load(), module) && !stubs.install(plan, {&module, 1}, abort)) {
    std::vector<bool> is_taken(Image::kPage);
    const auto take = [&](uintptr_t begin, uintptr_t end) {
      for (size_t at = begin - image.base; at < end - image.base; ++at) {
        REQUIRE(!is_taken[at]);
        is_taken[at] = true;
        expected[at] = code[at];
      }
    };
    for (const Window& window : plan.windows()) {
      take(window.begin(), window.end());
      if (window.island != 0) take(window.island, window.island + kJumpSize);
      REQUIRE(window.island != 0 || window.end() - window.begin() >= kJumpSize);
      REQUIRE(std::ranges::count(window.steps, Step::kSyscall, &Step::kind) == 1);
      for (const Step& step : window.steps) {
        const uintptr_t original = step.kind == Step::kSyscall ? step.end() : step.address;
        REQUIRE(stubs.contains(stubs.resume_address(original)));
        REQUIRE(stubs.original_address(stubs.resume_address(original)) == original);
      }
    }
    // The stubs are never unmapped otherwise.
    const uintptr_t first = stubs.resume_address(plan.windows().front().begin());
    const uintptr_t last = stubs.resume_address(plan.windows().back().steps.back().address);
    munmap(reinterpret_cast<void*>(first & -Image::kPage), last + 1 - (first & -Image::kPage));
  }
  REQUIRE(std::ranges::equal(expected, std::span(code, Image::kPage)));
  return 0;
}
