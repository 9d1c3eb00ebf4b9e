// image.h: the process as it stands at the first accept: its mappings, objects, symbols and imports.
#pragma once

#include <string_view>

#include "shim/analysis/image/arch.h"
#include "shim/analysis/image/span_set.h"
#include "shim/status/memory_map.h"

namespace coshim::analysis {

class Image {
 public:
  explicit Image(uintptr_t stack_end) : stack_end_(stack_end) {}

  // False if /proc/self/maps cannot be read.
  bool load();

  // Only readable mappings are known.
  const Mapping* mapping_at(uintptr_t address) const;
  const code::Module* module_at(uintptr_t address);

  // How many bytes from `address` on can be read without a fault and change only if we change them.
  size_t readable_from(uintptr_t address);
  // Up to eight bytes, zero-extended.
  std::optional<uint64_t> read(uintptr_t address, size_t size);
  std::optional<std::string_view> string_at(uintptr_t address);

  // The stack, segment, block from malloc or mapping around `address`. Empty if there is none.
  Span area_at(uintptr_t address);
  bool is_stack(uintptr_t address) const {
    return address < stack_end_ && address >= stack_end_ - kDeepestStack;
  }

  // The function that a slot of a global offset table is, or will be, bound to.
  const char* import_at(uintptr_t slot);
  bool imports(uintptr_t user, std::string_view function);
  // The name under which `user`'s module imported a function. The function's own may be an alias, or unknown.
  const char* imported_name(uintptr_t function, uintptr_t user);
  // Whether the module at this address has destructors, or may give something to atexit.
  bool has_exit_handlers(uintptr_t address);
  // Whether the code belongs to the C or C++ run-time libraries, or to coshim.
  bool is_system_code(uintptr_t address);
  bool is_libc(uintptr_t address);

 private:
  static constexpr uintptr_t kDeepestStack = 64 << 20;

  struct Loaded {
    code::Module module;
    uintptr_t thread_locals;
    bool has_imports = false;
    Map<uintptr_t, const char*> imports = {};
    Map<uintptr_t, const char*> bound = {};  // By the function's address.
  };

  Loaded* loaded_at(uintptr_t address);
  const Loaded* with_imports(uintptr_t address);
  Span heap_block_at(uintptr_t address, const Mapping& mapping);

  uintptr_t stack_end_;
  Vector<Mapping> mappings_;
  Vector<Loaded> loaded_;
  Vector<uintptr_t> heap_chunks_;
};

}  // namespace coshim::analysis
