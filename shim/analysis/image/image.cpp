#include "shim/analysis/image/image.h"

#include <cstring>
#include <utility>

namespace coshim::analysis {
namespace {

std::array<uintptr_t, DT_NUM> dynamic_section(const code::Module& module) {
  std::array<uintptr_t, DT_NUM> dynamic{};
  for (const Elf64_Phdr& header : module.headers()) {
    if (header.p_type != PT_DYNAMIC) continue;
    for (auto* entry = reinterpret_cast<const Elf64_Dyn*>(module.range_of(header).begin); entry->d_tag != 0;
         ++entry) {
      if (entry->d_tag > 0 && entry->d_tag < DT_NUM) dynamic[entry->d_tag] = entry->d_un.d_val;
    }
  }
  return dynamic;
}

bool is_named(const code::Module* module, std::string_view prefix) {
  return module != nullptr && std::string_view(basename(module->name())).starts_with(prefix);
}

const char* name_in(const Map<uintptr_t, const char*>& names, uintptr_t key) {
  const auto found = names.find(key);
  return found != names.end() ? found->second : nullptr;
}

}  // namespace

bool Image::load() {
  for (MemoryMap map; const auto mapping = map.next();) {
    if (mapping->is_heap && !mappings_.empty() && mappings_.back().is_heap) {
      mappings_.back().end = mapping->end;  // A fork can leave the heap in pieces.
    } else if (mapping->is_readable) {
      mappings_.push_back(*mapping);
    }
  }
  code::Module::for_each([&](const code::Module& module, uintptr_t thread_locals) {
    loaded_.push_back({module, thread_locals});
  });
  return !mappings_.empty();
}

const Mapping* Image::mapping_at(uintptr_t address) const {
  const auto found = std::ranges::upper_bound(mappings_, address, {}, &Mapping::end);
  return found != mappings_.end() && found->begin <= address ? &*found : nullptr;
}

Image::Loaded* Image::loaded_at(uintptr_t address) {
  for (Loaded& loaded : loaded_) {
    if (loaded.module.segment_at(address) != nullptr) return &loaded;
  }
  return nullptr;
}

const code::Module* Image::module_at(uintptr_t address) {
  const Loaded* loaded = loaded_at(address);
  return loaded != nullptr ? &loaded->module : nullptr;
}

size_t Image::readable_from(uintptr_t address) {
  const Mapping* mapping = mapping_at(address);
  // A page of a data file may lie past the file's end.
  if (mapping == nullptr || mapping->is_shared || (mapping->is_file && module_at(address) == nullptr))
    return 0;
  const Mapping* next = mapping_at(mapping->end);  // Where .bss goes on.
  return (next != nullptr && !next->is_file && !next->is_shared ? next : mapping)->end - address;
}

std::optional<uint64_t> Image::read(uintptr_t address, size_t size) {
  uint64_t bits = 0;
  if (size > sizeof bits || readable_from(address) < size) return std::nullopt;
  memcpy(&bits, reinterpret_cast<const void*>(address), size);
  return bits;
}

std::optional<std::string_view> Image::string_at(uintptr_t address) {
  const size_t limit = readable_from(address);
  const auto* text = reinterpret_cast<const char*>(address);
  const size_t length = limit == 0 ? 0 : strnlen(text, limit);
  return length < limit ? std::optional(std::string_view(text, length)) : std::nullopt;
}

Span Image::area_at(uintptr_t address) {
  if (is_stack(address)) return {stack_end_ - kDeepestStack, stack_end_};
  if (const code::Module* module = module_at(address)) return module->range_of(*module->segment_at(address));
  for (const Loaded& loaded : loaded_) {
    for (const Elf64_Phdr& header : loaded.module.headers()) {
      const Span block = {loaded.thread_locals, loaded.thread_locals + header.p_memsz};
      if (header.p_type == PT_TLS && block.contains(address)) return block;
    }
  }
  const Mapping* mapping = mapping_at(address);
  if (mapping == nullptr) return {};
  return mapping->is_heap ? heap_block_at(address, *mapping) : Span{mapping->begin, mapping->end};
}

// glibc puts a block's size in the word before it. That is believed only if the sizes tile the whole heap.
Span Image::heap_block_at(uintptr_t address, const Mapping& mapping) {
  constexpr uintptr_t kHeader = 16;
  constexpr uintptr_t kFlags = 7;
  if (heap_chunks_.empty()) {
    heap_chunks_.push_back(mapping.begin);
    for (uintptr_t size = 0; (size = read(heap_chunks_.back() + 8, 8).value_or(0) & ~kFlags) != 0;) {
      if (size % kHeader != 0 || size > mapping.end - heap_chunks_.back() || heap_chunks_.size() > 1 << 20)
        break;
      heap_chunks_.push_back(heap_chunks_.back() + size);
      if (heap_chunks_.back() == mapping.end) break;
    }
  }
  if (heap_chunks_.back() != mapping.end || address < mapping.begin + kHeader) return {};
  const auto next = std::ranges::upper_bound(heap_chunks_, address - 8);
  if (next == heap_chunks_.end() || *next == mapping.end) return {};  // The unused top.
  return Span{next[-1] + kHeader, *next + 8};
}

bool Image::has_exit_handlers(uintptr_t address) {
  const code::Module* module = module_at(address);
  if (module == nullptr) return false;
  const auto dynamic = dynamic_section(*module);
  for (uintptr_t offset = 0; offset < dynamic[DT_FINI_ARRAYSZ]; offset += 8) {
    // The C runtime's own has no unwind information, and only runs the registered ones.
    if (module->function_at(read(module->base() + dynamic[DT_FINI_ARRAY] + offset, 8).value_or(0)))
      return true;
  }
  return imports(address, "__cxa_atexit") || imports(address, "on_exit");
}

const Image::Loaded* Image::with_imports(uintptr_t address) {
  Loaded* loaded = loaded_at(address);
  if (loaded == nullptr || std::exchange(loaded->has_imports, true)) return loaded;
  const code::Module& module = loaded->module;
  const auto dynamic = dynamic_section(module);
  // The loader relocates these entries only where the section is writable.
  const auto address_of = [&](int tag) {
    return dynamic[tag] + (dynamic[tag] < module.base() ? module.base() : 0);
  };
  const auto* symbols = reinterpret_cast<const Elf64_Sym*>(address_of(DT_SYMTAB));
  const auto* names = reinterpret_cast<const char*>(address_of(DT_STRTAB));
  for (const auto& [table, size] : {std::pair(DT_JMPREL, DT_PLTRELSZ), std::pair(DT_RELA, DT_RELASZ)}) {
    const auto* first = reinterpret_cast<const Elf64_Rela*>(address_of(table));
    for (const Elf64_Rela& entry : std::span(first, dynamic[size] / sizeof *first)) {
      const auto type = ELF64_R_TYPE(entry.r_info);
      const Elf64_Sym& symbol = symbols[ELF64_R_SYM(entry.r_info)];
      if (type != kJumpSlot && ELF64_ST_TYPE(symbol.st_info) != STT_FUNC) continue;
      const uintptr_t slot = module.base() + entry.r_offset;
      if (type == kJumpSlot || type == kGlobalData) loaded->imports[slot] = names + symbol.st_name;
      // Only a constant slot is sure to hold what the loader put there.
      const Mapping* mapping = mapping_at(slot);
      if (type != kJumpSlot && mapping != nullptr && !mapping->is_writable)
        loaded->bound[read(slot, 8).value_or(0)] = names + symbol.st_name;
    }
  }
  return loaded;
}

const char* Image::import_at(uintptr_t slot) {
  const Loaded* loaded = with_imports(slot);
  return loaded != nullptr ? name_in(loaded->imports, slot) : nullptr;
}

bool Image::imports(uintptr_t user, std::string_view function) {
  const Loaded* loaded = with_imports(user);
  return loaded != nullptr &&
         std::ranges::any_of(loaded->imports, [&](const auto& entry) { return entry.second == function; });
}

const char* Image::imported_name(uintptr_t function, uintptr_t user) {
  const Loaded* loaded = with_imports(user);
  return loaded != nullptr ? name_in(loaded->bound, function) : nullptr;
}

bool Image::is_libc(uintptr_t address) {
  const code::Module* module = module_at(address);
  return is_named(module, "libc.so") || is_named(module, "ld-linux") || is_named(module, "linux-vdso") ||
         module == module_at(reinterpret_cast<uintptr_t>(&is_named));
}

bool Image::is_system_code(uintptr_t address) {
  const code::Module* module = module_at(address);
  return is_libc(address) || is_named(module, "libm.so") || is_named(module, "libstdc++.so") ||
         is_named(module, "libgcc_s.so");
}

}  // namespace coshim::analysis
