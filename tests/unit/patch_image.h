// Code that is made up by a test, with the unwind tables that the rewriter needs.
#pragma once

#include <sys/mman.h>

#include <cstring>
#include <vector>

#include "shim/x86_64/patch/plan.h"

namespace coshim::patch {

// A module of three pages: code, then unwind tables and constants, then variables.
class Image {
 public:
  static constexpr size_t kPage = 4096;

  Image() { memset(reinterpret_cast<void*>(base), 0xcc, kPage); }
  ~Image() { munmap(reinterpret_cast<void*>(base), 3 * kPage); }

  uintptr_t here() const { return out.position(); }
  uintptr_t constants() const { return base + kPage + kPage / 2; }
  uintptr_t variables() const { return base + 2 * kPage; }
  void end_function() { bounds_.push_back(here()); }

  code::Module finish() {
    end_function();
    const auto count = static_cast<int32_t>(bounds_.size() - 1);
    // .eh_frame_hdr and its index, a CIE without augmentation, then FDEs with absolute addresses.
    std::vector<int32_t> words = {0x3b03ff01, count};
    const int32_t cie = 8 + 8 * count;
    const auto fde = [&](int32_t i) { return cie + 12 + 24 * i; };
    for (int32_t i = 0; i < count; ++i)
      words.insert(words.end(), {int32_t(bounds_[i] - base - kPage), fde(i)});
    words.insert(words.end(), {8, 0, 1});
    for (int32_t i = 0; i < count; ++i) {
      words.insert(words.end(), {20, fde(i) + 4 - cie, int32_t(bounds_[i]), int32_t(bounds_[i] >> 32),
                                 int32_t(bounds_[i + 1] - bounds_[i]), 0});
    }
    memcpy(reinterpret_cast<void*>(base + kPage), words.data(), words.size() * sizeof(int32_t));
    mprotect(reinterpret_cast<void*>(base), kPage, PROT_READ | PROT_EXEC);
    return {"generated", base, kHeaders};
  }

  const uintptr_t base = reinterpret_cast<uintptr_t>(
      mmap(nullptr, 3 * kPage, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  Emitter out{base};

 private:
  static constexpr Elf64_Phdr kHeaders[] = {
      {PT_LOAD, PF_R | PF_X, 0, 0, 0, kPage, kPage, kPage},
      {PT_LOAD, PF_R, 0, kPage, 0, kPage, kPage, kPage},
      {PT_GNU_EH_FRAME, PF_R, 0, kPage, 0, kPage, kPage, 4},
  };
  std::vector<uintptr_t> bounds_{base};
};

}  // namespace coshim::patch
