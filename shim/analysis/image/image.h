// image.h: the process as it stands at the first accept: its mappings, objects, symbols and imports.
#pragma once

#include <string_view>

#include "shim/analysis/image/arch.h"
#include "shim/analysis/image/span_set.h"

namespace coshim::analysis {

struct Mapping : Span {
  bool writable = false;
  bool executable = false;
  bool shared = false;
  bool is_file = false;
  bool is_heap = false;
};

struct Symbol : Span {
  const char* name = nullptr;
};

class Image {
 public:
  explicit Image(uintptr_t stack_end) : stack_end_(stack_end) {}
  ~Image();
  Image(const Image&) = delete;
  Image& operator=(const Image&) = delete;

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

  // The variable that holds `address`, from .symtab or else .dynsym.
  const Symbol* variable_at(uintptr_t address);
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
  // The array of functions that run at exit.
  static Span finalisers_of(const code::Module& module);
  // Whether the code belongs to the C or C++ run-time libraries, or to coshim.
  bool is_system_code(uintptr_t address);
  bool is_libc(uintptr_t address);

 private:
  static constexpr uintptr_t kDeepestStack = 64 << 20;

  struct Loaded {
    code::Module module;
    uintptr_t thread_locals;
    bool has_imports = false;
    bool has_variables = false;
    Map<uintptr_t, const char*> imports = {};
    Map<uintptr_t, const char*> bound = {};  // By the function's address.
    Vector<Symbol> variables = {};
    std::span<const char> file = {};
  };

  Loaded* loaded_at(uintptr_t address);
  void read_imports(Loaded& loaded);
  static void read_variables(Loaded& loaded);
  Span heap_block_at(uintptr_t address, const Mapping& mapping);

  uintptr_t stack_end_;
  Vector<Mapping> mappings_;
  Vector<Loaded> loaded_;
  Vector<uintptr_t> heap_chunks_;
};

}  // namespace coshim::analysis
