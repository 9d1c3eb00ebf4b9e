// The formats are those of the Linux Standard Base, chapter "Exception Frames".
#include "shim/code/module.h"

#include <gnu/libc-version.h>

#include <algorithm>

#include "shim/code/eh_reader.h"

namespace coshim::code {
namespace {

// The part of a CIE that says how to read its FDEs.
struct Cie {
  uint8_t address_encoding = EhReader::kPointer;
  uint8_t lsda_encoding = EhReader::kOmitted;
  bool is_signal_frame = false;
};

std::optional<Cie> read_cie(const uint8_t* record) {
  EhReader reader(record + 2 * sizeof(uint32_t));  // Past the length and the id.
  const uint8_t version = reader.byte();
  const char* augmentation = reader.string();
  Cie cie;
  if (*augmentation == '\0') return cie;
  if (*augmentation != 'z' || (version != 1 && version != 3)) return std::nullopt;
  reader.uleb();                                 // Code alignment.
  reader.uleb();                                 // Data alignment.
  version == 1 ? reader.byte() : reader.uleb();  // The return address register.
  reader.uleb();                                 // The size of what follows.
  while (*++augmentation != '\0') {
    if (std::strchr("RLPS", *augmentation) == nullptr) return std::nullopt;
    if (*augmentation == 'R') cie.address_encoding = reader.byte();
    if (*augmentation == 'L') cie.lsda_encoding = reader.byte();
    if (*augmentation == 'P') reader.encoded(reader.byte());
    cie.is_signal_frame |= *augmentation == 'S';
  }
  return reader.ok() ? std::optional(cie) : std::nullopt;
}

std::optional<Function> read_fde(const uint8_t* record) {
  constexpr uint32_t kExtendedLength = 0xffffffff;
  EhReader reader(record);
  if (reader.fixed<uint32_t>() == kExtendedLength) return std::nullopt;
  const uint8_t* cie_field = reader.position();
  const std::optional<Cie> cie = read_cie(cie_field - reader.fixed<uint32_t>());
  if (!cie) return std::nullopt;

  Function function;
  function.fde = record;
  function.is_signal_frame = cie->is_signal_frame;
  function.begin = reader.encoded(cie->address_encoding);
  function.end = function.begin + reader.encoded(cie->address_encoding & EhReader::kFormatMask);
  if (cie->lsda_encoding != EhReader::kOmitted) {
    reader.uleb();  // The size of what follows.
    function.lsda = reinterpret_cast<const uint8_t*>(reader.encoded(cie->lsda_encoding));
  }
  return reader.ok() ? std::optional(function) : std::nullopt;
}

}  // namespace

std::optional<Module> Module::containing(uintptr_t address) {
  std::optional<Module> found;
  for_each([&](const Module& module, uintptr_t) {
    if (module.segment_at(address) != nullptr) found = module;
  });
  return found;
}

// By one of its strings: a function's address could be that of another preload or of a PLT entry.
std::optional<Module> Module::libc() {
  return containing(reinterpret_cast<uintptr_t>(gnu_get_libc_version()));
}

Module::Module(const char* name, uintptr_t base, std::span<const Elf64_Phdr> headers)
    : name_(name), base_(base), headers_(headers) {
  for (const Elf64_Phdr& header : headers) {
    if (header.p_type == PT_GNU_EH_FRAME && header.p_memsz != 0) read_index(range_of(header).begin);
  }
}

void Module::read_index(uintptr_t eh_frame_hdr) {
  EhReader reader(reinterpret_cast<const uint8_t*>(eh_frame_hdr));
  const uint8_t version = reader.byte();
  const uint8_t frame_encoding = reader.byte();
  const uint8_t count_encoding = reader.byte();
  if (version != 1 || reader.byte() != (EhReader::kDataRelative | EhReader::kSigned4)) return;
  reader.encoded(frame_encoding);
  const size_t count = reader.encoded(count_encoding);
  if (!reader.ok()) return;
  index_base_ = eh_frame_hdr;
  index_ = {reinterpret_cast<const IndexEntry*>(reader.position()), count};
}

const Elf64_Phdr* Module::segment_at(uintptr_t address) const {
  for (const Elf64_Phdr& header : headers_) {
    if (header.p_type == PT_LOAD && range_of(header).contains(address)) return &header;
  }
  return nullptr;
}

Function Module::function(size_t number) const {
  const uintptr_t begin = index_base_ + index_[number].begin;
  const auto* fde = reinterpret_cast<const uint8_t*>(index_base_ + index_[number].fde);
  return read_fde(fde).value_or(Function{{begin, begin}, fde});
}

size_t Module::functions_up_to(uintptr_t address) const {
  const auto has_begun = [&](const IndexEntry& entry) { return index_base_ + entry.begin <= address; };
  return std::partition_point(index_.begin(), index_.end(), has_begun) - index_.begin();
}

std::optional<Function> Module::function_at(uintptr_t address) const {
  const size_t count = functions_up_to(address);
  if (count == 0) return std::nullopt;
  const Function candidate = function(count - 1);
  return candidate.contains(address) ? std::optional(candidate) : std::nullopt;
}

}  // namespace coshim::code
