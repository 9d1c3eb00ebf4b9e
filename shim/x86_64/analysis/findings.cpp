#include "shim/x86_64/analysis/findings.h"

#include <cerrno>
#include <cstdarg>
#include <cstdio>
#include <cstring>

#include "shim/settings/printable.h"

namespace coshim::analysis {

void Findings::note_read(Span span, InheritedRead::Kind kind) {
  if (span.size() == 0) return;
  InheritedRead& read = reads[span.begin];
  if (read.end == 0 || kind > read.kind) read.kind = kind;
  read.end = std::max(read.end, span.end);
}

void Report::object(const char* format, ...) {
  if (has_obstacle()) return;
  char text[2 * sizeof verdict.reason];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(text, sizeof text, format, arguments);
  va_end(arguments);
  make_printable(text, verdict.reason);
}

const char* Report::file_name(const code::Module& module) {
  if (*module.name() == '\0') return program_invocation_short_name;
  const char* slash = strrchr(module.name(), '/');
  return slash != nullptr ? slash + 1 : module.name();
}

void Report::object_to(uintptr_t location, const char* predicate) {
  static constexpr char kRegisterNames[][4] = {"rax", "rcx", "rdx", "rbx", "rsp", "rbp", "rsi", "rdi",
                                               "r8",  "r9",  "r10", "r11", "r12", "r13", "r14", "r15"};
  if (has_obstacle()) return;
  if (region_of(location) == kRegisterFile) {
    object("a local variable in register %s %s", kRegisterNames[(location - kRegisterFile) / 8], predicate);
  } else if (Span{site_.stack_pointer, site_.stack_end}.contains(location)) {
    object("a local variable at rsp+%#lx %s", location - site_.stack_pointer, predicate);
  } else if (const Symbol* variable = image_.variable_at(location)) {
    // Without the version of a copied symbol, or the number that gcc gives to a function's static.
    int length = strcspn(variable->name, "@");
    const char* dot = strrchr(variable->name, '.');
    if (dot != nullptr && dot[1] >= '0' && dot[1] <= '9')
      length = std::min<int>(length, dot - variable->name);
    object("the variable '%.*s' %s", std::min(length, 120), variable->name, predicate);
  } else if (const code::Module* module = image_.module_at(location)) {
    object("the variable at %.80s+%#lx %s", file_name(*module), location - module->base(), predicate);
  } else {
    object("memory at %#lx, allocated before the loop, %s", location, predicate);
  }
}

void Report::object_to_code(uintptr_t pc, const char* predicate) {
  if (has_obstacle()) return;
  if (const code::Module* module = image_.module_at(pc)) {
    object("the code at %.80s+%#lx %s", file_name(*module), pc - module->base(), predicate);
  } else {
    object("the code at %#lx %s", pc, predicate);
  }
}

}  // namespace coshim::analysis
