#include "shim/x86_64/registers.h"

#include <cpuid.h>

#include <algorithm>
#include <atomic>
#include <cstring>

#include "asm/x86_64/kernel_thread.h"
#include "core/memory.h"
#include "shim/x86_64/patch/patch.h"
#include "shim/x86_64/thread_state.h"

namespace coshim {
namespace {

constexpr size_t kBlockBytes = 32 << 10;

// The kernel describes an XSAVE image in the last 48 bytes of its FXSAVE part.
constexpr size_t kDescriptionOffset = sizeof(_fpstate) - sizeof(_fpx_sw_bytes);

size_t size_of_image(const _fpx_sw_bytes& description) {
  return description.magic1 == FP_XSTATE_MAGIC1 ? description.extended_size : sizeof(_fpstate);
}

constexpr unsigned kProtectionKeys = 9;  // their number among the parts of an XSAVE image

// A hypervisor takes microseconds over cpuid, so it is asked once.
size_t key_rights_offset() {
  static constinit std::atomic<unsigned> offset = 0;
  unsigned size = 0, place = 0, ecx = 0, edx = 0;
  if (offset == 0 && __get_cpuid_count(0xd, kProtectionKeys, &size, &place, &ecx, &edx)) offset = place;
  return offset;
}

// What the kernel puts in every signal frame on this machine.
constinit struct {
  std::atomic<bool> is_known;
  unsigned long context_flags;
  greg_t segments;
  _fpx_sw_bytes description;
  uint32_t default_key_rights;
} format = {};

constexpr greg_t kOverflowFlag = 0x800;
constexpr greg_t kFlagsOfLahf = 0xd5;

[[gnu::target("xsave")]] void save_vectors(void* image, uint64_t parts) {
  __builtin_ia32_xsave64(image, static_cast<long long>(parts));
}

}  // namespace

Registers* Registers::allocate() {
  char* block = static_cast<char*>(coshim::allocate(kBlockBytes));
  return block ? new (block + kBlockBytes - sizeof(Registers)) Registers : nullptr;
}

void Registers::release() { coshim::release(reinterpret_cast<char*>(this + 1) - kBlockBytes, kBlockBytes); }

Registers* Registers::copy() const {
  Registers* twin = allocate();
  if (twin) std::memcpy(static_cast<void*>(twin), this, offsetof(Registers, vector_state_) + vector_bytes_);
  return twin;
}

void Registers::save(const ucontext_t& context, const siginfo_t& cause) {
  std::memcpy(&context_, &context, sizeof context_);
  cause_ = cause;
  const char* image = reinterpret_cast<const char*>(context.uc_mcontext.fpregs);
  vector_bytes_ = std::min(size_of_image(*reinterpret_cast<const _fpx_sw_bytes*>(image + kDescriptionOffset)),
                           kVectorCapacity);
  std::memcpy(vector_state_, image, vector_bytes_);
  context_.machine.gregs[REG_RIP] = static_cast<greg_t>(patch::original_address(instruction_pointer()));
  if (has_key_rights()) default_key_rights_ = x86_64::key_rights();
  load_key_rights();
  if (!format.is_known.load(std::memory_order_relaxed)) learn_format();
}

void Registers::learn_format() const {
  static constinit std::atomic<bool> is_claimed = false;
  _fpx_sw_bytes description;
  std::memcpy(&description, vector_state_ + kDescriptionOffset, sizeof description);
  if (description.magic1 != FP_XSTATE_MAGIC1 || description.extended_size != vector_bytes_ ||
      (description.xstate_bv >> arch::kTileData & 1) || is_claimed.exchange(true))
    return;
  format.context_flags = context_.flags;
  format.segments = context_.machine.gregs[REG_CSGSFS];
  format.description = description;
  format.default_key_rights = default_key_rights_;
  format.is_known = true;
}

bool Registers::save(const GateFrame& frame) {
  if (!format.is_known) return false;
  constexpr uint64_t kSse = 2;
  constexpr uint32_t kEndMark = FP_XSTATE_MAGIC2;
  auto& image = *reinterpret_cast<_xstate*>(vector_state_);
  image.xstate_hdr = {};
  save_vectors(vector_state_, format.description.xstate_bv);
  std::memcpy(image.fpstate._xmm, frame.vectors, sizeof frame.vectors);
  image.xstate_hdr.xstate_bv |= kSse;
  std::memcpy(vector_state_ + kDescriptionOffset, &format.description, sizeof format.description);
  std::memcpy(vector_state_ + format.description.xstate_size, &kEndMark, sizeof kEndMark);
  vector_bytes_ = format.description.extended_size;
  default_key_rights_ = format.default_key_rights;

  context_ = {};
  context_.flags = format.context_flags;
  greg_t* r = context_.machine.gregs;
  const long* from = frame.call;
  for (const int each : {REG_RAX, REG_RDI, REG_RSI, REG_RDX, REG_R10, REG_R8, REG_R9}) r[each] = *from++;
  from = frame.saved;
  for (const int each : {REG_RBX, REG_RBP, REG_R12, REG_R13, REG_R14, REG_R15}) r[each] = *from++;
  r[REG_RSP] = reinterpret_cast<greg_t>(&frame + 1) + COSHIM_RED_ZONE;
  r[REG_RIP] = r[REG_RCX] = static_cast<greg_t>(frame.site);
  r[REG_EFL] = r[REG_R11] = (static_cast<greg_t>(x86_64::flags()) & ~(kFlagsOfLahf | kOverflowFlag)) |
                            (frame.flags >> 8 & kFlagsOfLahf) | (frame.flags & 1 ? kOverflowFlag : 0);
  r[REG_CSGSFS] = format.segments;
  return true;
}

// A handler may have left anything in its frame.
bool Registers::has_usual_format() const {
  constexpr greg_t kUsualFlags = kFlagsOfLahf | kOverflowFlag | 0x602;  // and direction, interrupt
  const auto& image = *reinterpret_cast<const _xstate*>(vector_state_);
  const _xsave_hdr header = {image.xstate_hdr.xstate_bv & format.description.xstate_bv, {}, {}};
  const greg_t* r = context_.machine.gregs;
  uint32_t end_mark = 0;
  std::memcpy(&end_mark, vector_state_ + format.description.xstate_size, sizeof end_mark);
  return std::memcmp(vector_state_ + kDescriptionOffset, &format.description, sizeof format.description) ==
             0 &&
         end_mark == FP_XSTATE_MAGIC2 && std::memcmp(&image.xstate_hdr, &header, sizeof header) == 0 &&
         image.fpstate.mxcsr >> 16 == 0 && r[REG_CSGSFS] == format.segments && !(r[REG_EFL] & ~kUsualFlags) &&
         instruction_pointer() >> 47 == 0;
}

void Registers::try_to_resume() {
  if (!format.is_known || !has_usual_format()) return;
  greg_t* r = context_.machine.gregs;
  const auto place = static_cast<greg_t>(patch::resume_address(instruction_pointer()));
  // So it is after a call and at the start of a handler. Anywhere else rcx is in use.
  if (r[REG_RCX] != r[REG_RIP] && r[REG_RCX] != place) return;
  r[REG_RIP] = place;
  coshim_resume(r, vector_state_, format.description.xstate_bv);
}

bool Registers::has_key_rights() const {
  return arch::has_protection_keys && key_rights_offset() + sizeof(uint32_t) <= vector_bytes_;
}

void Registers::load_key_rights() const {
  if (!has_key_rights()) return;
  uint32_t rights = 0;
  if (reinterpret_cast<const _xstate*>(vector_state_)->xstate_hdr.xstate_bv >> kProtectionKeys & 1)
    std::memcpy(&rights, vector_state_ + key_rights_offset(), sizeof rights);
  if (rights != x86_64::key_rights()) x86_64::set_key_rights(rights);
}

void Registers::save_key_rights() {
  if (has_key_rights()) set_key_rights(x86_64::key_rights());
}

void Registers::set_key_rights(uint32_t rights) {
  std::memcpy(vector_state_ + key_rights_offset(), &rights, sizeof rights);
  reinterpret_cast<_xstate*>(vector_state_)->xstate_hdr.xstate_bv |= 1 << kProtectionKeys;
}

void Registers::load(uint64_t mask, const stack_t& signal_stack) {
  context_.machine.gregs[REG_RIP] = static_cast<greg_t>(patch::resume_address(instruction_pointer()));
  load_as_saved(mask, signal_stack);
}

void Registers::load_as_saved(uint64_t mask, const stack_t& signal_stack) {
  context_.machine.fpregs = reinterpret_cast<fpregset_t>(vector_state_);
  context_.mask = mask;
  context_.stack = signal_stack;
  coshim_load_context(&context_);
}

Call Registers::call() const {
  const greg_t* r = context_.machine.gregs;
  return Call::of(static_cast<int>(r[REG_RAX]), r[REG_RDI], r[REG_RSI], r[REG_RDX], r[REG_R10], r[REG_R8],
                  r[REG_R9]);
}

long Registers::make_foreign_call() const {
  const greg_t* r = context_.machine.gregs;
  const Call call =
      Call::of(r[REG_RAX], r[REG_RBX], r[REG_RCX], r[REG_RDX], r[REG_RSI], r[REG_RDI], r[REG_RBP]);
  return coshim_syscall32(&call);
}

void Registers::repeat_call(long number) {
  set_result(number);
  context_.machine.gregs[REG_RIP] -= kSyscallBytes;
}

// A component whose bit is clear loads in its initial state.
void Registers::reset_vector_state() {
  auto& image = *reinterpret_cast<_xstate*>(vector_state_);
  image.fpstate.cwd = 0x37f;
  image.fpstate.swd = image.fpstate.ftw = 0;
  image.fpstate.mxcsr = 0x1f80;
  if (vector_bytes_ > sizeof(_fpstate)) image.xstate_hdr.xstate_bv = 0;
  if (has_key_rights()) set_key_rights(default_key_rights_);
}

bool Registers::push_handler(const Handler& handler, const siginfo_t& info) {
  const uintptr_t top = handler.stack_top != 0 ? handler.stack_top : stack_pointer() - COSHIM_RED_ZONE;
  const uintptr_t vectors = (top - vector_bytes_) & -uintptr_t{64};
  const uintptr_t address = ((vectors - sizeof(SignalFrame)) & -uintptr_t{16}) - sizeof(uintptr_t);
  SignalFrame frame = {handler.restorer, context_, info};
  frame.context.stack = handler.saved_stack;
  frame.context.mask = handler.saved_mask;
  frame.context.machine.fpregs = reinterpret_cast<fpregset_t>(vectors);
  if (address < handler.stack_limit ||
      !coshim_user_copy(reinterpret_cast<void*>(vectors), vector_state_, vector_bytes_) ||
      !copy_out(reinterpret_cast<void*>(address), frame)) {
    return false;
  }
  constexpr greg_t kTrapDirectionAndResumeFlags = 0x10500;
  greg_t* r = context_.machine.gregs;
  r[REG_RIP] = r[REG_RCX] = static_cast<greg_t>(handler.function);
  r[REG_RSP] = static_cast<greg_t>(address);
  r[REG_RDI] = info.si_signo;
  r[REG_RSI] = r[REG_RSP] + greg_t{offsetof(SignalFrame, info)};
  r[REG_RDX] = r[REG_RSP] + greg_t{offsetof(SignalFrame, context)};
  r[REG_RAX] = 0;
  r[REG_EFL] &= ~kTrapDirectionAndResumeFlags;
  reset_vector_state();
  return true;
}

bool Registers::pop_handler(uint64_t& mask, stack_t& stack) {
  KernelContext saved{};
  if (!copy_in(saved, reinterpret_cast<void*>(stack_pointer()))) return false;
  if (const char* image = reinterpret_cast<char*>(saved.machine.fpregs)) {
    _fpx_sw_bytes description{};
    if (!copy_in(description, image + kDescriptionOffset) || size_of_image(description) > kVectorCapacity ||
        !coshim_user_copy(vector_state_, image, size_of_image(description))) {
      return false;
    }
    vector_bytes_ = size_of_image(description);
  } else {
    reset_vector_state();
  }
  load_key_rights();
  context_ = saved;
  mask = saved.mask;
  stack = saved.stack;
  return true;
}

}  // namespace coshim
