#include "shim/hooks/symbols.h"

#include <dlfcn.h>
#include <sys/mman.h>

#include <algorithm>

#include "core/stack.h"
#include "shim/code/module.h"

namespace coshim::hooks {
namespace {

template <class T>
T* table_of(const code::Module& module, long tag) {
  const auto header = std::ranges::find(module.headers(), PT_DYNAMIC, &Elf64_Phdr::p_type);
  const auto* entry = reinterpret_cast<Elf64_Dyn*>(module.range_of(*header).begin);
  while (entry->d_tag != tag && entry->d_tag != DT_NULL) ++entry;
  if (entry->d_tag == DT_NULL) return nullptr;
  // The loader relocates only a section that it can write.
  return reinterpret_cast<T*>(entry->d_un.d_ptr + (entry->d_un.d_ptr < module.base() ? module.base() : 0));
}

// Only the hash table says how many there are: its last chain ends with the last symbol.
std::span<Elf64_Sym> symbols_of(const code::Module& module) {
  struct Hash {
    uint32_t buckets, first_symbol, filter_words, filter_shift;
  };
  const auto* hash = table_of<Hash>(module, DT_GNU_HASH);
  if (!hash) return {};
  const auto* buckets = reinterpret_cast<const uint32_t*>(hash + 1) + size_t{2} * hash->filter_words;
  const uint32_t* chains = buckets + hash->buckets;
  uint32_t last = *std::max_element(buckets, chains);
  while (!(chains[last - hash->first_symbol] & 1)) ++last;
  return {table_of<Elf64_Sym>(module, DT_SYMTAB), last + 1};
}

}  // namespace

void redirect_libc_symbols(std::span<const Hooked> functions) {
  const auto libc = code::Module::libc();
  const auto own = code::Module::containing(reinterpret_cast<uintptr_t>(redirect_libc_symbols));
  void* hooks = own ? dlopen(own->name(), RTLD_LAZY | RTLD_NOLOAD) : nullptr;
  const std::span<Elf64_Sym> symbols = libc && hooks ? symbols_of(*libc) : std::span<Elf64_Sym>();
  if (symbols.empty()) return;
  const auto start = reinterpret_cast<uintptr_t>(symbols.data());
  const uint32_t flags = libc->segment_at(start)->p_flags;
  const auto protect = [&](int added) {
    const int usual = PROT_READ | (flags & PF_W ? PROT_WRITE : 0) | (flags & PF_X ? PROT_EXEC : 0);
    const size_t skipped = start % page_size();
    return mprotect(reinterpret_cast<void*>(start - skipped), skipped + symbols.size_bytes(),
                    usual | added) == 0;
  };
  if (!protect(PROT_WRITE)) return;
  for (const auto& [name, next] : functions) {
    const auto hook = reinterpret_cast<uintptr_t>(dlsym(hooks, name));
    for (Elf64_Sym& symbol : symbols) {
      if (libc->base() + symbol.st_value == reinterpret_cast<uintptr_t>(next))
        symbol.st_value = hook - libc->base();
    }
  }
  protect(0);
}

}  // namespace coshim::hooks
