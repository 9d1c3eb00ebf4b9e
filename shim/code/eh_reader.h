// eh_reader.h: a cursor over the encoded values of .eh_frame and .gcc_except_table.
#pragma once

#include <cstdint>
#include <cstring>

namespace coshim::code {

class EhReader {
 public:
  // The DW_EH_PE encodings: a format in the low four bits, and what it is relative to above them.
  // These are the ones that compilers and linkers write for 64-bit code.
  enum Encoding : uint8_t {
    kPointer = 0x00,
    kUleb = 0x01,
    kUnsigned4 = 0x03,
    kUnsigned8 = 0x04,
    kSigned4 = 0x0b,
    kSigned8 = 0x0c,
    kFormatMask = 0x0f,
    kPcRelative = 0x10,
    kDataRelative = 0x30,
    kRelativeMask = 0x70,
    kOmitted = 0xff,
  };

  explicit EhReader(const uint8_t* position) : position_(position) {}

  const uint8_t* position() const { return position_; }
  // False once an unsupported encoding has been met.
  bool ok() const { return ok_; }

  template <typename T>
  T fixed() {
    T value;
    std::memcpy(&value, position_, sizeof value);
    position_ += sizeof value;
    return value;
  }

  uint8_t byte() { return *position_++; }

  // It also skips a signed one.
  uint64_t uleb() {
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
      const uint8_t part = byte();
      value |= uint64_t{part & 0x7fU} << shift;
      if (!(part & 0x80)) return value;
    }
    ok_ = false;
    return 0;
  }

  const char* string() {
    const auto* text = reinterpret_cast<const char*>(position_);
    while (byte() != 0) continue;
    return text;
  }

  // An indirect value is not followed. Zero stays zero, which stands for "none".
  uintptr_t encoded(uint8_t encoding) {
    if (encoding == kOmitted) return 0;
    const auto here = reinterpret_cast<uintptr_t>(position_);
    const uintptr_t value = number(encoding & kFormatMask);
    if (value == 0 || (encoding & kRelativeMask) == 0) return value;
    if ((encoding & kRelativeMask) != kPcRelative) ok_ = false;
    return here + value;
  }

 private:
  uint64_t number(uint8_t format) {
    if (format == kSigned4) return fixed<int32_t>();
    if (format == kUnsigned4) return fixed<uint32_t>();
    if (format == kUleb) return uleb();
    if (format == kPointer || format == kUnsigned8 || format == kSigned8) return fixed<uint64_t>();
    ok_ = false;
    return 0;
  }

  const uint8_t* position_;
  bool ok_ = true;
};

}  // namespace coshim::code
