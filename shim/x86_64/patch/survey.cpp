#include "shim/x86_64/patch/survey.h"

#include <emmintrin.h>

#include <algorithm>
#include <bit>
#include <cstring>

namespace coshim::patch {
namespace {

constexpr size_t kBlockSize = 64;
// Room for one find in so many bytes of code. libc has about one in 2,500.
constexpr size_t kBytesPerFind = 16;

// Two bytes, of which only the masked bits count.
struct Pattern {
  uint8_t first, first_mask, second, second_mask;

  int matches(uint8_t a, uint8_t b) const { return (a & first_mask) == first && (b & second_mask) == second; }
  __m128i matches(__m128i a, __m128i b) const {
    return _mm_and_si128(_mm_cmpeq_epi8(_mm_and_si128(a, _mm_set1_epi8(first_mask)), _mm_set1_epi8(first)),
                         _mm_cmpeq_epi8(_mm_and_si128(b, _mm_set1_epi8(second_mask)), _mm_set1_epi8(second)));
  }
};

constexpr Pattern kSyscall{0x0f, 0xff, 0x05, 0xff};
constexpr Pattern kCallOrJump{0xe8, 0xfe, 0x00, 0x00};
constexpr Pattern kConditionalJump{0x0f, 0xff, 0x80, 0xf0};
constexpr Pattern kRipRelativeLea{0x8d, 0xff, 0x05, 0xc7};

template <typename Bytes>
auto matches_any(Bytes a, Bytes b) {
  return kSyscall.matches(a, b) | kCallOrJump.matches(a, b) | kConditionalJump.matches(a, b) |
         kRipRelativeLea.matches(a, b);
}

template <typename T>
T read(uintptr_t address) {
  T value;
  std::memcpy(&value, reinterpret_cast<const void*>(address), sizeof value);
  return value;
}

// A bit for each byte of the block where a pattern begins. Reads one byte more than the block.
uint64_t matches_in_block(uintptr_t block) {
  uint64_t found = 0;
#pragma GCC unroll 4
  for (size_t offset = 0; offset < kBlockSize; offset += sizeof(__m128i)) {
    const auto a = _mm_loadu_si128(reinterpret_cast<const __m128i*>(block + offset));
    const auto b = _mm_loadu_si128(reinterpret_cast<const __m128i*>(block + offset + 1));
    found |= static_cast<uint64_t>(_mm_movemask_epi8(matches_any(a, b))) << offset;
  }
  return found;
}

}  // namespace

Survey::Survey(const code::Module& module, code::Range text)
    : module_(module),
      text_(text),
      targets_(text),
      suspects_(text.size() / kBytesPerFind + kBlockSize),
      tables_(text.size() / kBytesPerFind + kBlockSize) {
  if (!ok()) return;
  uintptr_t address = text.begin;
  for (; address + kBlockSize < text.end; address += kBlockSize) {
    for (uint64_t found = matches_in_block(address); found != 0; found &= found - 1) {
      inspect(address + std::countr_zero(found));
    }
  }
  for (; address + 1 < text.end; ++address) {
    if (matches_any(read<uint8_t>(address), read<uint8_t>(address + 1))) inspect(address);
  }
  read_jump_tables();
}

inline void Survey::inspect(uintptr_t address) {
  const auto a = read<uint8_t>(address);
  const auto b = read<uint8_t>(address + 1);
  if (kSyscall.matches(a, b)) return suspects_.push(address);
  const uintptr_t operand = address + 2 - kCallOrJump.matches(a, b);
  const uintptr_t next = operand + sizeof(int32_t);
  if (next > text_.end) return;
  const uintptr_t target = next + read<int32_t>(operand);
  targets_.add(target);
  if (kRipRelativeLea.matches(a, b)) note_address_taken(target);
}

// In position-independent code a jump table is aligned, read-only, and holds offsets from its own start.
void Survey::note_address_taken(uintptr_t address) {
  if (address % sizeof(int32_t) != 0 || text_.contains(address)) return;
  const Elf64_Phdr* segment = module_.segment_at(address);
  if (segment == nullptr || (segment->p_flags & (PF_R | PF_W)) != PF_R) return;
  const code::Range rest{address, module_.range_of(*segment).end};
  if (rest.size() >= sizeof(int32_t) && text_.contains(address + read<int32_t>(address))) tables_.push(rest);
}

// A table ends at the next one, or at the first entry that does not lead to code.
void Survey::read_jump_tables() {
  const std::span<code::Range> tables = tables_.items();
  std::ranges::sort(tables, {}, &code::Range::begin);
  for (size_t i = 0; i < tables.size(); ++i) {
    const uintptr_t table = tables[i].begin;
    const uintptr_t end =
        i + 1 < tables.size() ? std::min(tables[i].end, tables[i + 1].begin) : tables[i].end;
    for (uintptr_t entry = table; entry + sizeof(int32_t) <= end; entry += sizeof(int32_t)) {
      const uintptr_t target = table + read<int32_t>(entry);
      if (!text_.contains(target)) break;
      targets_.add(target);
    }
  }
}

}  // namespace coshim::patch
