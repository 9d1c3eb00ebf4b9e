#include "shim/x86_64/machine.h"

#include <asm/hwcap2.h>
#include <asm/prctl.h>
#include <cpuid.h>
#include <dlfcn.h>
#include <linux/rseq.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#include <algorithm>
#include <cerrno>

#pragma GCC visibility push(hidden)
extern "C" const char __ehdr_start[], __etext[], coshim_syscall_return[], coshim_clone_return[],
    coshim_sigreturn_return[], coshim_program_syscall_return[];
#pragma GCC visibility pop

namespace coshim::arch {
namespace {

constinit code::Range libc_code;
constinit code::Range syscall_code;
long (*syscall_function)(long, ...) = nullptr;

template <class T>
greg_t address_of(T* code) {
  return reinterpret_cast<greg_t>(code);
}

constexpr uint32_t kSignature = 0x53053053;
constinit Call rseq_given_up;  // what would register glibc's area again

// An rseq area belongs to one kernel thread. Once the main thread has none, glibc gives none to others.
bool give_up_restartable_sequences() {
  constexpr unsigned kAreaBytes = 32;
  const auto* offset = static_cast<const ptrdiff_t*>(dlsym(RTLD_DEFAULT, "__rseq_offset"));
  const auto* size = static_cast<const unsigned*>(dlsym(RTLD_DEFAULT, "__rseq_size"));
  rseq_given_up = {};
  if (offset && size) {
    const Call call = Call::of(SYS_rseq, static_cast<char*>(thread_pointer()) + *offset,
                               std::max(*size, kAreaBytes), 0, kSignature);
    if (call.with(2, RSEQ_FLAG_UNREGISTER).make() == 0) rseq_given_up = call;
  }
  alignas(kAreaBytes) char probe[kAreaBytes] = {};
  const long result = raw::call(SYS_rseq, probe, kAreaBytes, 0, kSignature);
  if (result == 0) raw::call(SYS_rseq, probe, kAreaBytes, RSEQ_FLAG_UNREGISTER, kSignature);
  return result != -EINVAL;
}

}  // namespace

const char* prepare() {
  if (!(getauxval(AT_HWCAP2) & HWCAP2_FSGSBASE)) return "the processor or kernel does not allow wrfsbase";
  if (trap_foreign_calls(false) != 0)
    return "the kernel lacks Syscall User Dispatch, which came in Linux 5.11";
  uint64_t permitted = 0;
  raw::call(SYS_arch_prctl, ARCH_GET_XCOMP_PERM, &permitted);
  if (permitted >> kTileData & 1) return "the program uses AMX tiles";
  if (!give_up_restartable_sequences()) return "the program uses restartable sequences";
  unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;
  has_protection_keys = __get_cpuid_count(7, 0, &eax, &ebx, &ecx, &edx) && (ecx & bit_OSPKE);
  return nullptr;
}

// The program may have a copy of the loader's variable. Either is read-only after relocation, as a rule.
void disown_restartable_sequences() {
  constexpr uintptr_t kPage = 4096;
  if (!dlsym(RTLD_DEFAULT, "__rseq_size")) return static_cast<void>(dlerror());
  for (void* scope : {RTLD_DEFAULT, dlopen("libc.so.6", RTLD_LAZY | RTLD_NOLOAD)}) {
    auto* size = static_cast<volatile unsigned*>(dlsym(scope, "__rseq_size"));
    if (!size || *size == 0) continue;
    const uintptr_t page = reinterpret_cast<uintptr_t>(size) & -kPage;
    const bool is_protected = !is_writable(size);
    if (is_protected && raw::call(SYS_mprotect, page, kPage, PROT_READ | PROT_WRITE) != 0) continue;
    *size = 0;
    if (is_protected) raw::call(SYS_mprotect, page, kPage, PROT_READ);
  }
}

Refusal route_libc_calls(GateServer* server) {
  coshim_gate_server = server;
  if (const auto refusal = patch::patch_libc(coshim_gate))
    return {refusal->reason, reinterpret_cast<void*>(refusal->address)};
  return {};
}

bool is_under_protection_key(const void* address) {
  constexpr uint32_t kNoKeys = 0x55555554;
  const uint32_t rights = has_protection_keys ? x86_64::key_rights() : kNoKeys;
  if (rights == kNoKeys) return false;
  char byte = 0;
  x86_64::set_key_rights(kNoKeys);
  const bool is_readable = copy_in(byte, address);
  x86_64::set_key_rights(rights);
  return !is_readable;
}

void undo_prepare() {
  if (rseq_given_up.number != 0) rseq_given_up.make();
}

void find_libc_wrappers() {
  syscall_function = reinterpret_cast<decltype(syscall_function)>(
      dlsym(dlopen("libc.so.6", RTLD_LAZY | RTLD_NOLOAD), "syscall"));
  const auto address = reinterpret_cast<uintptr_t>(syscall_function);
  if (const auto libc = code::Module::containing(address)) {
    libc_code = libc->range_of(*libc->segment_at(address));
    syscall_code = libc->function_at(address).value_or(code::Function{});
  }
}

bool is_libc_wrapper(uintptr_t site) { return libc_code.contains(site) && !syscall_code.contains(site); }

long libc_syscall(long number) { return syscall_function(number); }

long trap_foreign_calls(bool enabled) {
  if (!enabled) return raw::call(SYS_prctl, PR_SET_SYSCALL_USER_DISPATCH, PR_SYS_DISPATCH_OFF);
  return raw::call(SYS_prctl, PR_SET_SYSCALL_USER_DISPATCH, PR_SYS_DISPATCH_ON, +__ehdr_start,
                   __etext - __ehdr_start);
}

bool is_runtime_code(uintptr_t address) {
  return address >= reinterpret_cast<uintptr_t>(__ehdr_start) &&
         address < reinterpret_cast<uintptr_t>(__etext);
}

CallSites call_sites() {
  const auto at = [](const char* label) { return reinterpret_cast<uintptr_t>(label); };
  return {{at(__ehdr_start), at(__etext)},
          {at(coshim_syscall_return), at(coshim_clone_return), at(coshim_sigreturn_return)},
          {at(coshim_program_syscall_return), at(coshim_clone_return), at(coshim_stoppable_return)}};
}

// Static TLS is at the same distance from every thread pointer.
void set_gate_caller(void* caller, void* other_pointer) {
  const ptrdiff_t offset =
      reinterpret_cast<char*>(&coshim_gate_caller) - static_cast<char*>(thread_pointer());
  *reinterpret_cast<void**>(static_cast<char*>(other_pointer) + offset) = caller;
}

const char* unswitched_state_in(const Call& call) {
  constexpr int kEnableShadowStack = 0x5001;
  const int code = call.get<int>(0);
  return code == ARCH_SET_CPUID || code == kEnableShadowStack ? "changes a mode of the processor" : nullptr;
}

const char* unswitched_state_allowed_by(const Call& call) {
  const bool allows = call.get<int>(0) == ARCH_REQ_XCOMP_PERM && call.get<long>(1) == kTileData;
  return allows ? "may use AMX tiles" : nullptr;
}

bool excuse_misalignment(ucontext_t& context, const siginfo_t& info) {
  greg_t& flags = context.uc_mcontext.gregs[REG_EFL];
  if (info.si_signo != SIGBUS || info.si_code != BUS_ADRALN || !(flags & kAlignmentCheck)) return false;
  flags &= ~greg_t{kAlignmentCheck};
  return true;
}

bool abandon_user_copy(ucontext_t& context) {
  greg_t& place = context.uc_mcontext.gregs[REG_RIP];
  if (place < address_of(coshim_user_copy) || place >= address_of(coshim_user_copy_failed)) return false;
  place = address_of(coshim_user_copy_failed);
  return true;
}

void stop_call(ucontext_t& context) {
  greg_t* r = context.uc_mcontext.gregs;
  if (r[REG_RIP] < address_of(coshim_stoppable_call) || r[REG_RIP] > address_of(coshim_stoppable_syscall))
    return;
  const bool has_begun =
      r[REG_RIP] == address_of(coshim_stoppable_syscall) && r[REG_RCX] == address_of(coshim_stoppable_return);
  r[REG_RAX] = has_begun ? -kRestartIfAllowed : -kRestartAlways;
  r[REG_RIP] = address_of(coshim_stoppable_return);
}

bool is_after_stoppable_call(const ucontext_t& context) {
  return context.uc_mcontext.gregs[REG_RIP] == address_of(coshim_stoppable_return);
}

void serve_trapped_call(ucontext_t& context, long (*serve)(const Call&)) {
  greg_t* r = context.uc_mcontext.gregs;
  r[REG_RAX] = serve(Call::of(static_cast<int>(r[REG_RAX]), r[REG_RDI], r[REG_RSI], r[REG_RDX], r[REG_R10],
                              r[REG_R8], r[REG_R9]));
}

void repeat_trapped_call(ucontext_t& context) {
  context.uc_mcontext.gregs[REG_RIP] -= Registers::kSyscallBytes;
}

}  // namespace coshim::arch
