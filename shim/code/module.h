// module.h: a loaded ELF object, and the functions that its unwind tables describe.
#pragma once

#include <link.h>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

namespace coshim::code {

struct Range {
  uintptr_t begin = 0;
  uintptr_t end = 0;

  size_t size() const { return end - begin; }
  bool contains(uintptr_t address) const { return address >= begin && address < end; }
};

// What one FDE covers. The .cold part of a function has an FDE of its own.
struct Function : Range {
  const uint8_t* fde = nullptr;
  const uint8_t* lsda = nullptr;  // The table of landing pads, if there is one.
  bool is_signal_frame = false;
};

// A view of the object's own memory, valid for as long as it stays loaded.
class Module {
 public:
  // These three take the loader's lock. `visit` gets each module, and its block of this thread's storage.
  template <typename Visit>
  static void for_each(Visit visit) {
    const auto step = [](dl_phdr_info* info, size_t, void* data) {
      const Module module(info->dlpi_name, info->dlpi_addr, {info->dlpi_phdr, info->dlpi_phnum});
      (*static_cast<Visit*>(data))(module, reinterpret_cast<uintptr_t>(info->dlpi_tls_data));
      return 0;
    };
    dl_iterate_phdr(step, &visit);
  }
  static std::optional<Module> containing(uintptr_t address);
  static std::optional<Module> libc();

  Module(const char* name, uintptr_t base, std::span<const Elf64_Phdr> headers);

  const char* name() const { return name_; }  // Empty for the program itself.
  uintptr_t base() const { return base_; }    // What the loader added to the file's addresses.
  std::span<const Elf64_Phdr> headers() const { return headers_; }

  Range range_of(const Elf64_Phdr& header) const {
    return {base_ + header.p_vaddr, base_ + header.p_vaddr + header.p_memsz};
  }
  static bool is_code(const Elf64_Phdr& header) {
    return header.p_type == PT_LOAD && (header.p_flags & PF_X) != 0;
  }
  // The PT_LOAD segment that holds `address`, or null.
  const Elf64_Phdr* segment_at(uintptr_t address) const;

  // Functions are numbered in address order. There are none without a usable .eh_frame_hdr, and one
  // whose FDE cannot be read is empty.
  size_t function_count() const { return index_.size(); }
  Function function(size_t number) const;
  std::optional<Function> function_at(uintptr_t address) const;
  // How many functions begin at or before `address`, which is also the number of the next one.
  size_t functions_up_to(uintptr_t address) const;

 private:
  struct IndexEntry {
    int32_t begin;  // Both are relative to index_base_.
    int32_t fde;
  };

  void read_index(uintptr_t eh_frame_hdr);

  const char* name_;
  uintptr_t base_;
  std::span<const Elf64_Phdr> headers_;
  uintptr_t index_base_ = 0;
  std::span<const IndexEntry> index_;
};

}  // namespace coshim::code
