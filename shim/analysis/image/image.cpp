#include "shim/analysis/image/image.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>
#include <utility>

namespace coshim::analysis {
namespace {

constexpr uintptr_t kPage = 4096;

// Bare system calls, since the functions of these names may be coshim's own hooks.
int open_file(const char* path) { return syscall(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC); }
void close_file(int file) { syscall(SYS_close, file); }

Vector<char> read_text(const char* path) {
  Vector<char> text;
  const int file = open_file(path);
  for (long got = 1; file >= 0 && got > 0;) {
    const size_t used = text.size();
    text.resize(used + kPage);
    got = syscall(SYS_read, file, text.data() + used, kPage);
    text.resize(used + std::max(got, 0L));
  }
  if (file >= 0) close_file(file);
  text.push_back('\0');
  return text;
}

std::span<const char> map_file(const char* path) {
  const int file = open_file(path);
  if (file < 0) return {};
  struct stat status {};
  void* bytes =
      fstat(file, &status) == 0 ? mmap(nullptr, status.st_size, PROT_READ, MAP_PRIVATE, file, 0) : MAP_FAILED;
  close_file(file);
  if (bytes == MAP_FAILED) return {};
  return {static_cast<const char*>(bytes), static_cast<size_t>(status.st_size)};
}

// Empty if the file is too short.
template <typename T>
std::span<const T> table_in(std::span<const char> file, uint64_t offset, uint64_t bytes) {
  if (offset > file.size() || bytes > file.size() - offset) return {};
  return {reinterpret_cast<const T*>(file.data() + offset), bytes / sizeof(T)};
}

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
  if (module == nullptr) return false;
  const char* slash = strrchr(module->name(), '/');
  return std::string_view(slash != nullptr ? slash + 1 : module->name()).starts_with(prefix);
}

}  // namespace

Image::~Image() {
  for (const Loaded& loaded : loaded_) {
    if (!loaded.file.empty()) munmap(const_cast<char*>(loaded.file.data()), loaded.file.size());
  }
}

bool Image::load() {
  Vector<char> text = read_text("/proc/self/maps");
  for (char *line = text.data(), *end = nullptr; (end = strchr(line, '\n')) != nullptr; line = end + 1) {
    *end = '\0';
    Mapping mapping;
    mapping.begin = strtoul(line, &line, 16);
    mapping.end = strtoul(line + 1, &line, 16);
    if (line[1] != 'r' || strstr(line, " [vvar") != nullptr) continue;  // Reading [vvar] can fault.
    mapping.writable = line[2] == 'w';
    mapping.executable = line[3] == 'x';
    mapping.shared = line[4] == 's';
    mapping.is_file = strchr(line, '/') != nullptr;
    mapping.is_heap = !mapping.is_file && strstr(line, "[heap]") != nullptr;
    if (mapping.is_heap && !mappings_.empty() && mappings_.back().is_heap) {
      mappings_.back().end = mapping.end;  // A fork can leave the heap in pieces.
    } else {
      mappings_.push_back(mapping);
    }
  }
  dl_iterate_phdr(
      [](dl_phdr_info* info, size_t, void* list) {
        const code::Module module(info->dlpi_name, info->dlpi_addr, {info->dlpi_phdr, info->dlpi_phnum});
        static_cast<Vector<Loaded>*>(list)->push_back(
            {module, reinterpret_cast<uintptr_t>(info->dlpi_tls_data)});
        return 0;
      },
      &loaded_);
  return !mappings_.empty();
}

const Mapping* Image::mapping_at(uintptr_t address) const {
  const auto found = std::ranges::upper_bound(mappings_, address, {}, &Mapping::end);
  return found != mappings_.end() && found->contains(address) ? &*found : nullptr;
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
  if (mapping == nullptr || mapping->shared || (mapping->is_file && module_at(address) == nullptr)) return 0;
  const Mapping* next = mapping_at(mapping->end);  // Where .bss goes on.
  return (next != nullptr && !next->is_file && !next->shared ? next : mapping)->end - address;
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

void Image::read_variables(Loaded& loaded) {
  if (std::exchange(loaded.has_variables, true)) return;
  const code::Module& module = loaded.module;
  const auto file = loaded.file = map_file(*module.name() != '\0' ? module.name() : "/proc/self/exe");
  const auto header = table_in<Elf64_Ehdr>(file, 0, sizeof(Elf64_Ehdr));
  if (header.empty()) return;
  // The file may have been replaced since it was loaded.
  const auto segments = table_in<char>(file, header[0].e_phoff, module.headers().size_bytes());
  if (segments.empty() || memcmp(segments.data(), module.headers().data(), segments.size()) != 0) return;

  const auto sections = table_in<Elf64_Shdr>(file, header[0].e_shoff, header[0].e_shnum * sizeof(Elf64_Shdr));
  for (const Elf64_Shdr& section : sections) {
    if (section.sh_type != SHT_SYMTAB && section.sh_type != SHT_DYNSYM) continue;
    if (section.sh_link >= sections.size()) continue;
    const auto names =
        table_in<char>(file, sections[section.sh_link].sh_offset, sections[section.sh_link].sh_size);
    if (names.empty() || names.back() != '\0') continue;
    for (const Elf64_Sym& symbol : table_in<Elf64_Sym>(file, section.sh_offset, section.sh_size)) {
      if (ELF64_ST_TYPE(symbol.st_info) != STT_OBJECT || symbol.st_shndx == SHN_UNDEF) continue;
      if (symbol.st_size == 0 || symbol.st_name >= names.size()) continue;
      const uintptr_t begin = module.base() + symbol.st_value;
      loaded.variables.push_back({{begin, begin + symbol.st_size}, &names[symbol.st_name]});
    }
  }
  std::ranges::sort(loaded.variables, {}, &Symbol::begin);
}

const Symbol* Image::variable_at(uintptr_t address) {
  Loaded* loaded = loaded_at(address);
  if (loaded == nullptr) return nullptr;
  read_variables(*loaded);
  const auto next = std::ranges::upper_bound(loaded->variables, address, {}, &Symbol::begin);
  return next != loaded->variables.begin() && next[-1].contains(address) ? &next[-1] : nullptr;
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
  return mapping->is_heap ? heap_block_at(address, *mapping) : Span{*mapping};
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

Span Image::finalisers_of(const code::Module& module) {
  const auto dynamic = dynamic_section(module);
  const uintptr_t begin = module.base() + dynamic[DT_FINI_ARRAY];
  return {begin, begin + dynamic[DT_FINI_ARRAYSZ]};
}

void Image::read_imports(Loaded& loaded) {
  if (std::exchange(loaded.has_imports, true)) return;
  const code::Module& module = loaded.module;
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
      if (type == kJumpSlot || type == kGlobalData) loaded.imports[slot] = names + symbol.st_name;
      // Only a constant slot is sure to hold what the loader put there.
      const Mapping* mapping = mapping_at(slot);
      if (type != kJumpSlot && mapping != nullptr && !mapping->writable)
        loaded.bound[read(slot, 8).value_or(0)] = names + symbol.st_name;
    }
  }
}

const char* Image::import_at(uintptr_t slot) {
  Loaded* loaded = loaded_at(slot);
  if (loaded == nullptr) return nullptr;
  read_imports(*loaded);
  const auto found = loaded->imports.find(slot);
  return found != loaded->imports.end() ? found->second : nullptr;
}

bool Image::imports(uintptr_t user, std::string_view function) {
  Loaded* loaded = loaded_at(user);
  if (loaded == nullptr) return false;
  read_imports(*loaded);
  return std::ranges::any_of(loaded->imports, [&](const auto& entry) { return entry.second == function; });
}

const char* Image::imported_name(uintptr_t function, uintptr_t user) {
  Loaded* loaded = loaded_at(user);
  if (loaded == nullptr) return nullptr;
  read_imports(*loaded);
  const auto found = loaded->bound.find(function);
  return found != loaded->bound.end() ? found->second : nullptr;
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
