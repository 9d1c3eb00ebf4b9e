// The rewriter on code made up here: awkward cases, and random programs run before and after.
#include <gtest/gtest.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <random>
#include <vector>

#include "shim/x86_64/patch/plan.h"
#include "shim/x86_64/patch/stubs.h"
#include "tests/unit/patch_entry.h"
#include "tests/unit/patch_image.h"

namespace coshim::patch {
namespace {

class Cramped : public testing::Test {
 protected:
  // The only window is the whole of: xor %edi, %edi; xor %eax, %eax; syscall.
  Cramped() { image.out.bytes({0x31, 0xff, 0x31, 0xc0, 0x0f, 0x05, 0xf4}); }

  bool is_refused() { return plan.add(*code::Decoder::load(), image.finish()).has_value(); }

  Image image;
  Plan plan;
  const uintptr_t interior = image.base + 2;
};

TEST_F(Cramped, ShortInstructionsAreReplacedTogether) {
  ASSERT_FALSE(is_refused());
  ASSERT_EQ(plan.windows().size(), 1U);
  EXPECT_EQ(plan.windows()[0].steps.size(), 3U);
}

TEST_F(Cramped, ShortJumpFromAnotherFunctionForbidsIt) {
  image.end_function();
  image.out.short_jump(interior);
  EXPECT_TRUE(is_refused());
}

TEST_F(Cramped, BytesThatOnlyLookLikeAShortJumpDoNot) {
  image.end_function();
  image.out.bytes({0x66, 0xb8});  // mov $imm16, %ax
  image.out.short_jump(interior);
  EXPECT_FALSE(is_refused());
}

TEST_F(Cramped, LongJumpFromAColdPartForbidsIt) {
  image.end_function();
  image.out = Emitter(image.base + Image::kPage - kJumpSize);
  image.out.jump(interior);
  EXPECT_TRUE(is_refused());
}

TEST_F(Cramped, JumpTableOfAnotherFunctionForbidsIt) {
  image.end_function();
  image.out.bytes({0x48, 0x8d, 0x15});  // lea table(%rip), %rdx
  image.out.displacement(image.constants());
  auto* table = reinterpret_cast<int32_t*>(image.constants());
  table[0] = image.base - image.constants();
  table[1] = interior - image.constants();
  EXPECT_TRUE(is_refused());
}

TEST_F(Cramped, IndirectJumpForbidsIt) {
  image.out.bytes({0xff, 0xe0});  // jmp *%rax
  EXPECT_TRUE(is_refused());
}

TEST_F(Cramped, PaddingMakesRoom) {
  image.out.bytes({0xff, 0xe0, 0x0f, 0x1f, 0x44, 0x00, 0x00});  // jmp *%rax; nopl
  ASSERT_FALSE(is_refused());
  EXPECT_EQ(plan.windows()[0].island, image.here() - kJumpSize);
}

TEST_F(Cramped, UndecodableCodeIsRefused) {
  image.out.bytes({0x06});
  EXPECT_TRUE(is_refused());
}

TEST(Registers, OnlyFunctionsThatUseUnsavedOnesAreLeftAlone) {
  const auto windows_with = [](std::initializer_list<uint8_t> instruction) {
    Image image;
    image.out.bytes({0xb8, 0x27, 0, 0, 0, 0x0f, 0x05});  // mov $39, %eax; syscall
    image.out.bytes(instruction);
    Plan plan;
    EXPECT_FALSE(plan.add(*code::Decoder::load(), image.finish()));
    return plan.windows().size();
  };
  EXPECT_EQ(windows_with({0xc5, 0xf9, 0xef, 0xc0}), 1U);              // vpxor on xmm0
  EXPECT_EQ(windows_with({0xd9, 0x21}), 1U);                          // fldenv, as in setcontext
  EXPECT_EQ(windows_with({0xc5, 0xfd, 0xef, 0xc0}), 0U);              // vpxor on ymm0
  EXPECT_EQ(windows_with({0x62, 0xa1, 0x7d, 0x00, 0xef, 0xc0}), 0U);  // vpxord on xmm16
  EXPECT_EQ(windows_with({0xc5, 0xf8, 0x92, 0xc8}), 0U);              // kmovw
  EXPECT_EQ(windows_with({0xd9, 0xe8}), 0U);                          // fld1
  EXPECT_EQ(windows_with({0x0f, 0xef, 0xc0}), 0U);                    // pxor on mm0
}

// Writes long f(long, long), which mixes its arguments, flags, red zone and variables into its result,
// with forward branches to anywhere. Call number -ENOSYS returns itself, so rax needs no setting up.
// The second variable ends as the number of system calls made.
class RandomProgram {
 public:
  RandomProgram(Image& image, unsigned seed) : image_(image), out_(image.out), random_(seed) {
    out_.bytes({0x6a, static_cast<uint8_t>(-ENOSYS), 0x58});  // push $-ENOSYS; pop %rax
    out_.bytes({0x48, 0x89, 0x74, 0x24, 0x80});               // mov %rsi, -128(%rsp)
    out_.bytes({0x31, 0xd2, 0x39, 0xf7});                     // xor %edx, %edx; cmp %esi, %edi
    for (int i = 0; i < 40; ++i) {
      if (random_() % 2 != 0 || i % 8 == 0) land_branches();
      add_instruction();
    }
    land_branches();
    out_.bytes({0x48, 0x89, 0x15});  // mov %rdx, count(%rip)
    out_.displacement(image_.variables() + 8);
    out_.bytes({0x48, 0x13, 0x7c, 0x24, 0x80});  // adc -128(%rsp), %rdi
    out_.bytes({0x48, 0x8d, 0x04, 0x77, 0xc3});  // lea (%rdi,%rsi,2), %rax; ret
  }

 private:
  uint8_t any_byte() { return random_(); }

  void add_instruction() {
    switch (random_() % 11) {
      case 0:
        return out_.bytes({0x11, 0xf7});  // adc %esi, %edi
      case 1:
        return out_.bytes({0xc1, 0xc6, 0x07, 0x19, 0xfe});  // rol $7, %esi; sbb %edi, %esi
      case 2:
        return out_.bytes({0x81, 0xd7, 0x0f, 0x05, any_byte(), any_byte()});  // adc $imm, %edi
      case 3:
        out_.bytes({0x13, 0x35});  // adc variable(%rip), %esi
        return out_.displacement(image_.variables());
      case 4:
        out_.bytes({0x83, 0x15});  // adcl $imm, variable(%rip)
        out_.displacement(image_.variables() - 1);
        return out_.bytes({any_byte()});
      case 5:
        return add_branch({static_cast<uint8_t>(0x70 | random_() % 16), 0}, 1);
      case 6:
        return add_branch({0x0f, static_cast<uint8_t>(0x80 | random_() % 16), 0, 0, 0, 0}, 4);
      case 7:
        if (branches_.empty()) return;
        // Padding after a jump, then code that only the waiting branches reach.
        return skip_over_padding();
      case 8:
        return out_.bytes({0xf3, 0x0f, 0x1e, 0xfa});  // endbr64
      default:
        out_.bytes({0x0f, 0x05});
        if (random_() % 2 != 0) return out_.bytes({0x8d, 0x52, 0x01});  // lea 1(%rdx), %edx
        // The same count, with a jump close enough to be moved.
        out_.bytes({0xeb, 0x00, 0x8d, 0x52, 0x01});
    }
  }

  void add_branch(std::initializer_list<uint8_t> bytes, size_t offset_size) {
    out_.bytes(bytes);
    branches_.push_back({image_.here() - offset_size, image_.here()});
  }

  void skip_over_padding() {
    out_.bytes({0xeb, 0});
    const code::Range offset{image_.here() - 1, image_.here()};
    if (random_() % 2 != 0) out_.bytes({0x66, 0x0f, 0x1f, 0x44, 0x00, 0x00});
    land_branches();
    branches_.push_back(offset);
  }

  void land_branches() {
    for (const code::Range& offset : branches_) {
      const uint32_t distance = image_.here() - offset.end;
      memcpy(reinterpret_cast<void*>(offset.begin), &distance, offset.size());
    }
    branches_.clear();
  }

  Image& image_;
  Emitter& out_;
  std::mt19937 random_;
  std::vector<code::Range> branches_;  // The offset fields that wait for a target.
};

using Outcome = std::array<long, 3>;

std::vector<Outcome> run(const Image& image) {
  std::vector<Outcome> outcomes;
  std::mt19937 random(1);
  auto* variables = reinterpret_cast<long*>(image.variables());
  for (int i = 0; i < 16; ++i) {
    const long first = random();
    variables[0] = random();
    const long result = reinterpret_cast<long (*)(long, long)>(image.base)(first, random());
    outcomes.push_back({result, variables[0], variables[1]});
  }
  return outcomes;
}

void expect_addresses_map_back(const Stubs& stubs, const Window& window) {
  for (const Step& step : window.steps) {
    const uintptr_t original = step.kind == Step::kSyscall ? step.end() : step.address;
    EXPECT_TRUE(stubs.contains(stubs.resume_address(original)));
    EXPECT_EQ(stubs.original_address(stubs.resume_address(original)), original);
  }
  if (window.island == 0) return;
  EXPECT_TRUE(stubs.contains(window.island));
  EXPECT_EQ(stubs.original_address(window.island), window.begin());
}

TEST(Relocation, RandomProgramsBehaveTheSameAndEveryCallReachesTheEntry) {
  std::array<int, Step::kFixed + 1> moved{};
  int islands = 0;
  for (unsigned seed = 0; seed < 2000; ++seed) {
    SCOPED_TRACE(seed);
    Image image;
    const RandomProgram program(image, seed);
    const code::Module module = image.finish();
    const std::vector<Outcome> expected = run(image);
    Plan plan;
    if (plan.add(*code::Decoder::load(), module) || plan.windows().empty()) continue;
    Stubs stubs;
    ASSERT_FALSE(stubs.install(plan, {&module, 1}, patch_test_entry));

    long calls = patch_test_calls;
    ASSERT_EQ(run(image), expected);
    for (const Outcome& outcome : expected) calls += outcome[2];
    ASSERT_EQ(patch_test_calls, calls);
    for (const Window& window : plan.windows()) {
      expect_addresses_map_back(stubs, window);
      islands += window.island != 0;
      for (const Step& step : window.steps) ++moved[step.kind];
    }
  }
  EXPECT_GT(islands, 100);
  for (const Step::Kind kind : {Step::kPlain, Step::kRipRelative, Step::kConditionalJump, Step::kJump}) {
    EXPECT_GT(moved[kind], 20) << "kind " << int{kind};
  }
  EXPECT_EQ(moved[Step::kFixed], 0);
}

}  // namespace
}  // namespace coshim::patch
