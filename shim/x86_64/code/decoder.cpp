#include "shim/x86_64/code/decoder.h"

#include <dlfcn.h>
#include <sys/mman.h>
#include <unistd.h>

#include "shim/code/module.h"

namespace coshim::code {
namespace {

template <typename Function>
bool find(void* library, const char* name, Function*& out) {
  out = reinterpret_cast<Function*>(dlsym(library, name));
  return out != nullptr;
}

}  // namespace

const Decoder* Decoder::load() {
  static Decoder decoder;
  static bool loaded = false;
  if (!loaded) loaded = decoder.open();
  return loaded ? &decoder : nullptr;
}

bool Decoder::open() {
  void* library = dlopen(COSHIM_ZYDIS_SONAME, RTLD_NOW | RTLD_LOCAL);
  decltype(&ZydisDecoderInit) init = nullptr;
  decltype(&ZydisDecoderEnableMode) enable_mode = nullptr;
  if (library == nullptr || !find(library, "ZydisDecoderInit", init) ||
      !find(library, "ZydisDecoderEnableMode", enable_mode) ||
      !find(library, "ZydisDecoderDecodeInstruction", decode_instruction_) ||
      !find(library, "ZydisDecoderDecodeFull", decode_full_) ||
      !find(library, "ZydisRegisterGetLargestEnclosing", largest_enclosing_)) {
    dlerror();  // Or the host would find our failure there.
    return false;
  }
  if (ZYAN_FAILED(init(&full_, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64))) return false;
  minimal_ = full_;
  return ZYAN_SUCCESS(enable_mode(&minimal_, ZYDIS_DECODER_MODE_MINIMAL, ZYAN_TRUE));
}

void Decoder::drop_pages() const {
  const std::optional<Module> library = Module::containing(reinterpret_cast<uintptr_t>(decode_full_));
  if (!library) return;
  for (const Elf64_Phdr& header : library->headers()) {
    if (header.p_type != PT_LOAD || (header.p_flags & PF_W)) continue;
    const Range range = library->range_of(header);
    madvise(reinterpret_cast<void*>(range.begin), range.size() - range.size() % getpagesize(), MADV_DONTNEED);
  }
}

bool Decoder::decode_minimal(uintptr_t address, uintptr_t limit, Instruction& out) const {
  out.address = address;
  const auto* bytes = reinterpret_cast<const void*>(address);
  return address < limit &&
         ZYAN_SUCCESS(decode_instruction_(&minimal_, nullptr, bytes, limit - address, &out.info));
}

bool Decoder::decode(uintptr_t address, uintptr_t limit, FullInstruction& out) const {
  out.address = address;
  const auto* bytes = reinterpret_cast<const void*>(address);
  return address < limit &&
         ZYAN_SUCCESS(decode_full_(&full_, bytes, limit - address, &out.info, out.operands));
}

ZydisRegister Decoder::enclosing_register(ZydisRegister reg) const {
  return largest_enclosing_(ZYDIS_MACHINE_MODE_LONG_64, reg);
}

}  // namespace coshim::code
