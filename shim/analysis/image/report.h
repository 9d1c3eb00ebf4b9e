// report.h: the first obstacle, in words.
#pragma once

#include "shim/analysis/image/image.h"
#include "shim/analysis/image/site.h"

namespace coshim::analysis {

// What exists only once a handler runs has a made-up address, in the middle of a region of its own.
constexpr uintptr_t kMadeUp = uintptr_t{1} << 56;
constexpr uintptr_t kRegionSize = uintptr_t{1} << 40;
constexpr uintptr_t region(uintptr_t number) { return kMadeUp + number * kRegionSize + kRegionSize / 2; }
constexpr Span region_around(uintptr_t address) {
  return {address & -kRegionSize, (address & -kRegionSize) + kRegionSize};
}

constexpr uintptr_t kRegisters = region(0);       // Only to name them: eight bytes each.
constexpr uintptr_t kVectorFile = region(1);      // Sixteen bytes each.
constexpr uintptr_t kSavedRegisters = region(2);  // What an exception restores, for each call.
constexpr uintptr_t kImports = region(3);         // Library functions, by number.
constexpr uintptr_t kException = region(4);       // Any of libstdc++'s, and then its virtual functions.
constexpr uintptr_t kErrno = region(5);
constexpr uintptr_t kFirstBlock = region(6);  // There is a region for each call that allocates.

class Report {
 public:
  Report(Verdict& verdict, Image& image, const AcceptSite& site)
      : verdict(verdict), image_(image), site_(site) {}

  [[gnu::format(printf, 2, 3)]] void refuse(const char* format, ...);
  // "the variable 'x'", or the best that can be said, followed by `predicate`.
  void refuse_data(uintptr_t location, const char* predicate);
  // The same for code: "the code at server+0x1234".
  void refuse_code(uintptr_t pc, const char* predicate);
  void hand_on(const char* why);
  bool has_obstacle() const { return verdict.reason[0] != '\0'; }

  Verdict& verdict;

 private:
  Image& image_;
  const AcceptSite& site_;
};

}  // namespace coshim::analysis
