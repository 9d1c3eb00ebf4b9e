#include "shim/analysis/image/report.h"

#include <cerrno>
#include <cstdarg>
#include <cstdio>
#include <cstring>

#include "shim/settings/printable.h"

namespace coshim::analysis {
namespace {

const char* file_name(const code::Module& module) {
  if (*module.name() == '\0') return program_invocation_short_name;
  const char* slash = strrchr(module.name(), '/');
  return slash != nullptr ? slash + 1 : module.name();
}

}  // namespace

void Report::refuse(const char* format, ...) {
  if (has_obstacle()) return;
  char text[2 * sizeof verdict.reason];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(text, sizeof text, format, arguments);
  va_end(arguments);
  make_printable(text, verdict.reason);
}

void Report::hand_on(const char* why) {
  verdict.outcome = Outcome::kHandsOn;
  verdict.reason[0] = '\0';
  refuse("%s", why);
}

void Report::refuse_data(uintptr_t location, const char* predicate) {
  if (has_obstacle()) return;
  if (region_around(kRegisters).contains(location)) {
    refuse("a local variable in register %s %s", kRegisterNames[(location - kRegisters) / 8], predicate);
  } else if (region_around(kErrno).contains(location)) {
    refuse("errno %s", predicate);
  } else if (location >= kMadeUp) {
    refuse("%s %s", location >= kFirstBlock - kRegionSize / 2 ? "a block from malloc" : "a temporary value",
           predicate);
  } else if (location < site_.stack_pointer && image_.is_stack(location)) {
    refuse("a local variable at %s-%#lx %s", kRegisterNames[kStackPointer], site_.stack_pointer - location,
           predicate);
  } else if (Span{site_.stack_pointer, site_.stack_end}.contains(location)) {
    refuse("a local variable at %s+%#lx %s", kRegisterNames[kStackPointer], location - site_.stack_pointer,
           predicate);
  } else if (const Symbol* variable = image_.variable_at(location)) {
    // Without the version of a copied symbol, or the number that gcc gives to a function's static.
    int length = strcspn(variable->name, "@");
    const char* dot = strrchr(variable->name, '.');
    if (dot != nullptr && dot[1] >= '0' && dot[1] <= '9')
      length = std::min<int>(length, dot - variable->name);
    refuse("the variable '%.*s' %s", std::min(length, 120), variable->name, predicate);
  } else if (const code::Module* module = image_.module_at(location)) {
    refuse("the variable at %.80s+%#lx %s", file_name(*module), location - module->base(), predicate);
  } else {
    refuse("memory at %#lx, allocated before the loop, %s", location, predicate);
  }
}

void Report::refuse_code(uintptr_t pc, const char* predicate) {
  if (has_obstacle()) return;
  if (const code::Module* module = image_.module_at(pc)) {
    refuse("the code at %.80s+%#lx %s", file_name(*module), pc - module->base(), predicate);
  } else {
    refuse("the code at %#lx %s", pc, predicate);
  }
}

}  // namespace coshim::analysis
