#include "shim/x86_64/analysis/other_entries.h"

#include <csignal>
#include <cstring>
#include <utility>

namespace coshim::analysis {
namespace {

using Registration = std::pair<uintptr_t, uintptr_t>;  // A function and its argument.

// Whether the code leads straight to __cxa_atexit or on_exit, as a stub or atexit itself does.
bool registers_exit_handler(Image& image, Program& program, uintptr_t pc) {
  for (int i = 0; i < 8; ++i) {
    const Operation& operation = program.at(pc);
    const Operand& target = operation.operands[0];
    if (operation.flow != Operation::kNext && operation.flow != Operation::kJump) return false;
    if (operation.flow == Operation::kJump && target.kind != Operand::kImmediate) {
      const char* name = image.import_at(target.constant);
      return name != nullptr && (strcmp(name, "__cxa_atexit") == 0 || strcmp(name, "on_exit") == 0);
    }
    pc = operation.flow == Operation::kJump ? target.constant : operation.next;
  }
  return false;
}

// The constants last put in the first two argument registers, on the straight way to `call`.
Registration arguments_at(Image& image, Program& program, uintptr_t pc, uintptr_t call) {
  std::array<uintptr_t, 16> constants{};
  for (; pc != 0 && pc < call; pc = program.at(pc).next) {
    const Operation& operation = program.at(pc);
    const Operand& target = operation.operands[0];
    const Operand& source = operation.operands[1];
    if (target.kind != Operand::kRegister || !target.is_written) continue;
    uintptr_t& constant = constants[target.base];
    const bool moves = operation.mnemonic == ZYDIS_MNEMONIC_MOV;
    if (source.base != Operand::kNone || (!moves && operation.mnemonic != ZYDIS_MNEMONIC_LEA)) {
      constant = moves && source.kind == Operand::kRegister ? constants[source.base] : 0;
    } else {
      constant = moves && source.kind == Operand::kMemory ? image.read(source.constant, 8).value_or(0)
                                                          : source.constant;
    }
  }
  if (pc != call) return {};
  return {constants[kRdi], constants[kRsi]};
}

// libc keeps its list to itself, so this looks for the calls that made it.
void find_registrations(Image& image, Program& program, const code::Module& module,
                        Set<Registration>& found) {
  constexpr uint8_t kCall = 0xe8;
  constexpr uint8_t kJump = 0xe9;
  for (size_t number = 0; number < module.function_count(); ++number) {
    const code::Function function = module.function(number);
    for (uintptr_t pc = function.begin; pc + 5 <= function.end; ++pc) {
      const auto* bytes = reinterpret_cast<const uint8_t*>(pc);
      uintptr_t target = pc;  // A call through the global offset table reads like a stub.
      if (bytes[0] == kCall || bytes[0] == kJump) {
        target = pc + 5 + sign_extend(image.read(pc + 1, 4).value_or(0), 4);
        if (module.segment_at(target) == nullptr || !registers_exit_handler(image, program, target)) continue;
      } else if (bytes[0] == 0xff && bytes[1] == 0x15) {
        const char* name = image.import_at(program.at(pc).operands[0].constant);
        if (name == nullptr || strcmp(name, "__cxa_atexit") != 0) continue;
      } else {
        continue;
      }
      found.insert(arguments_at(image, program, function.begin, pc));
    }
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
  Set<uintptr_t> handlers;
  for (int number = 1; number < NSIG; ++number) {
    struct sigaction action {};
    if (sigaction(number, nullptr, &action) == 0)
      handlers.insert(reinterpret_cast<uintptr_t>(action.sa_handler));
  }
  for (const uintptr_t handler : handlers) {
    if (world.image.module_at(handler) == nullptr || world.image.is_system_code(handler)) continue;
    explorer.explore_function(handler, Phase::kSignalHandler, Value::data());
  }
  const Findings seen = std::exchange(world.findings, {});
  Findings& findings = world.findings;
  findings.exits = seen.exits;
  findings.signal_writes = seen.written;
  for (const auto& [begin, write] : seen.open_writes) findings.signal_writes.add({begin, write.limit});
  for (const auto& [begin, read] : seen.reads) findings.signal_reads.add({begin, read.end});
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
    find_registrations(image, explorer.program(), *module, handlers);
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
