#include "shim/x86_64/analysis/other_entries.h"

#include <csignal>
#include <cstring>
#include <utility>

namespace coshim::analysis {
namespace {

using Registration = std::pair<uintptr_t, uintptr_t>;  // A function and its argument.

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
        world.report.object_to_code(pc, "registers an exit handler that cannot be traced");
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

// libc keeps its list to itself, so this looks for the calls that made it.
void find_registrations(World& world, Program& program, const code::Module& module,
                        Set<Registration>& found) {
  for (size_t number = 0; number < module.function_count(); ++number) {
    const Span function = module.function(number);
    if (may_register(world.image, program, module, function))
      find_registrations_in(world, program, function, found);
  }
}

void find_destructors(Image& image, const code::Module& module, Set<Registration>& found) {
  const Span array = Image::finalisers_of(module);
  for (uintptr_t slot = array.begin; slot < array.end; slot += 8) {
    const uintptr_t function = image.read(slot, 8).value_or(0);
    // The C runtime's own has no unwind information, and only runs the registered ones.
    if (module.function_at(function)) found.insert({function, 0});
  }
}

}  // namespace

void explore_signal_handlers(World& world, Explorer& explorer) {
  Findings of_all;
  Set<uintptr_t> explored;
  for (int number = 1; number < NSIG; ++number) {
    struct sigaction action {};
    const auto handler =
        reinterpret_cast<uintptr_t>(sigaction(number, nullptr, &action) == 0 ? action.sa_handler : nullptr);
    if (world.image.module_at(handler) == nullptr || world.image.is_system_code(handler)) continue;
    const bool is_provoked = number == SIGCHLD || number == SIGPIPE;
    if (!explored.insert(handler).second && !is_provoked) continue;
    explorer.explore_function(handler, Phase::kSignalHandler, Value::data());
    Findings seen = std::exchange(world.findings, {});
    of_all.exits |= seen.exits;
    for (const auto& [begin, write] : seen.open_writes) seen.written.add({begin, write.limit});
    for (const auto& [begin, read] : seen.reads) of_all.signal_reads.add({begin, read.end});
    for (const Span span : seen.written) {
      of_all.signal_writes.add(span);
      if (is_provoked) of_all.provoked_writes.add(span);
    }
  }
  world.findings = std::move(of_all);
}

void explore_exit_handlers(World& world, Explorer& explorer) {
  Image& image = world.image;
  Set<const code::Module*> changed_modules;
  for (const SpanSet* changed : {&world.findings.changed, &world.findings.softly_changed}) {
    for (const Span span : *changed) {
      if (span.begin >= world.site.stack_pointer || image.is_libc(span.begin)) continue;
      const code::Module* module = image.module_at(span.begin);
      changed_modules.insert(module != nullptr ? module : image.module_at(world.site.return_address));
    }
  }
  Set<Registration> handlers;
  for (const code::Module* module : changed_modules) {
    if (module == nullptr) continue;
    find_registrations(world, explorer.program(), *module, handlers);
    find_destructors(image, *module, handlers);
  }
  Findings of_loop = std::exchange(world.findings, {});
  for (const auto& [function, argument] : handlers) {
    if (image.module_at(function) != nullptr)
      explorer.explore_function(function, Phase::kSignalHandler, Value::of(argument));
  }
  for (const auto& [begin, read] : world.findings.reads) of_loop.note_read({begin, read.end}, read.kind);
  world.findings = std::move(of_loop);
}

}  // namespace coshim::analysis
