#include "shim/analysis/x86_64/scans.h"

#include <dlfcn.h>

#include <cstring>
#include <utility>

namespace coshim::analysis {
namespace {

bool is_registrar(const char* name) {
  return name != nullptr && (strcmp(name, "__cxa_atexit") == 0 || strcmp(name, "on_exit") == 0);
}

// Whether `address` is the slot of __cxa_atexit or on_exit, or leads straight there as atexit does.
bool registers_exit_handler(Image& image, Program& program, uintptr_t address) {
  for (int i = 0; i < 8 && !is_registrar(image.import_at(address)); ++i) {
    const Operation& operation = program.at(address);
    if (operation.flow != Operation::kNext && operation.flow != Operation::kJump) return false;
    address = operation.flow == Operation::kJump ? operation.operands[0].constant : operation.next;
  }
  return is_registrar(image.import_at(address));
}

// Looks for the four bytes of a call, jump, rip-relative operand or immediate, without decoding.
bool may_register(Image& image, Program& program, const code::Module& module, Span function) {
  for (uintptr_t at = function.begin; at + 5 <= function.end; ++at) {
    const uint8_t lead = *reinterpret_cast<const uint8_t*>(at);
    const bool is_relative = lead == 0xe8 || lead == 0xe9 || (lead & 0xc7) == 0x05;
    if (!is_relative && (lead & 0xf8) != 0xb8 && (lead & 0xf8) != 0xc0) continue;
    int32_t operand = 0;
    memcpy(&operand, reinterpret_cast<const void*>(at + 1), sizeof operand);
    const uintptr_t target = (is_relative ? at + 5 : 0) + operand;
    if (module.segment_at(target) != nullptr && registers_exit_handler(image, program, target)) return true;
  }
  return false;
}

// Reads the function from top to bottom, with the constant that was last put in each register.
void find_registrations_in(World& world, Program& program, Span function, Set<Registration>& found) {
  Image& image = world.image;
  std::array<uintptr_t, 16> constants{};
  for (uintptr_t pc = function.begin; function.contains(pc); pc = program.at(pc).next) {
    const Operation& operation = program.at(pc);
    const Operand& first = operation.operands[0];
    const Operand& second = operation.operands[1];
    if (operation.flow == Operation::kCall || operation.flow == Operation::kJump) {
      const uintptr_t target = first.kind == Operand::kRegister ? constants[first.base] : first.constant;
      if (!is_registrar(image.imported_name(target, pc)) && !registers_exit_handler(image, program, target))
        continue;
      if (constants[kRdi] != 0) {
        found.insert({std::exchange(constants[kRdi], 0), constants[kRsi]});
      } else if (operation.flow == Operation::kCall) {  // A jump only passes its caller's argument on.
        world.report.refuse_code(pc, "registers an exit handler that cannot be traced");
      }
    } else if (first.kind == Operand::kRegister && first.is_written) {
      const bool moves = operation.mnemonic == ZYDIS_MNEMONIC_MOV;
      uintptr_t& constant = constants[first.base];
      if (second.base != Operand::kNone || (!moves && operation.mnemonic != ZYDIS_MNEMONIC_LEA)) {
        constant = moves && second.kind == Operand::kRegister ? constants[second.base] : 0;
      } else {
        constant = moves && second.kind == Operand::kMemory ? image.read(second.constant, 8).value_or(0)
                                                            : second.constant;
      }
    }
  }
}

}  // namespace

Set<Registration> find_exit_handlers(World& world, Program& program, const code::Module& module) {
  Set<Registration> found;
  for (size_t number = 0; number < module.function_count(); ++number) {
    const Span function = module.function(number);
    if (may_register(world.image, program, module, function))
      find_registrations_in(world, program, function, found);
  }
  const Span array = Image::finalisers_of(module);
  for (uintptr_t slot = array.begin; slot < array.end; slot += 8) {
    const uintptr_t function = world.image.read(slot, 8).value_or(0);
    // The C runtime's own has no unwind information, and only runs the registered ones.
    if (module.function_at(function)) found.insert({function, 0});
  }
  return found;
}

uintptr_t find_libc_buffer(Image& image, Program& program, const char* function) {
  constexpr int kInstructionsSearched = 24;
  constexpr int64_t kThreadLocalReach = 1 << 20;
  auto pc = reinterpret_cast<uintptr_t>(dlsym(RTLD_DEFAULT, function));
  for (int i = 0; i < kInstructionsSearched && image.is_libc(pc) && program.at(pc).flow == Operation::kNext;
       ++i, pc = program.at(pc).next) {
    const Operand& source = program.at(pc).operands[1];
    if (source.kind != Operand::kMemory || source.base != Operand::kNone || !image.is_libc(source.constant))
      continue;
    if (program.at(pc).mnemonic == ZYDIS_MNEMONIC_LEA) {
      if (image.mapping_at(source.constant)->writable) return source.constant;
    } else if (const int64_t offset = image.read(source.constant, 8).value_or(0);
               offset < 0 && offset > -kThreadLocalReach) {
      return reinterpret_cast<uintptr_t>(__builtin_thread_pointer()) + offset;
    }
  }
  return 0;
}

}  // namespace coshim::analysis
