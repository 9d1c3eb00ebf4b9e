// survey.h: one pass over a module's code as bytes, since decoding all of libc takes tens of milliseconds.
//
// Whatever looks like a long branch or a rip-relative `lea` is believed. So the survey finds every real
// target of those and of jump tables, and a few false ones, which only narrow the choice of windows.
#pragma once

#include <cstdint>
#include <span>

#include "shim/code/module.h"
#include "shim/x86_64/patch/scratch.h"

namespace coshim::patch {

// One bit for each address of a range. Other addresses are never in the set.
class AddressSet {
 public:
  explicit AddressSet(code::Range range) : range_(range), bits_(range.size() / 8 + 2, MAP_POPULATE) {}

  bool ok() const { return bits_.ok(); }
  void add(uintptr_t address) {
    if (range_.contains(address)) byte(address) |= bit(address);
  }
  bool contains(uintptr_t address) const {
    return range_.contains(address) && (byte(address) & bit(address));
  }

 private:
  uint8_t& byte(uintptr_t address) const { return bits_[address / 8 - range_.begin / 8]; }
  static uint8_t bit(uintptr_t address) { return 1U << (address % 8); }

  code::Range range_;
  Scratch<uint8_t> bits_;
};

class Survey {
 public:
  Survey(const code::Module& module, code::Range text);

  bool ok() const { return targets_.ok() && suspects_.ok() && tables_.ok(); }

  // Every address that holds the bytes 0F 05, in order.
  std::span<const uintptr_t> suspects() const { return suspects_.items(); }
  // Where control may arrive other than from the instruction before. Decoding adds to it.
  AddressSet& targets() { return targets_; }

 private:
  void inspect(uintptr_t address);
  void note_address_taken(uintptr_t address);
  void read_jump_tables();

  const code::Module& module_;
  code::Range text_;
  AddressSet targets_;
  Scratch<uintptr_t> suspects_;
  Scratch<code::Range> tables_;  // From each possible jump table to the end of its segment.
};

}  // namespace coshim::patch
