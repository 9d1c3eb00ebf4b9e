#include "shim/analysis/libc/library.h"

#include <utility>

namespace coshim::analysis {
namespace {

using Name = std::string_view;

bool is_among(Name function, Name names) {
  while (!names.empty()) {
    const Name name(names.data(), std::min(names.find(' '), names.size()));
    if (name.ends_with('*') ? function.starts_with(Name(name.data(), name.size() - 1)) : function == name)
      return true;
    names.remove_prefix(std::min(name.size() + 1, names.size()));
  }
  return false;
}

}  // namespace

const Model* find_model(Name function) {
  for (const auto models :
       {descriptor_models(), stream_models(), format_models(), string_models(), process_models()}) {
    for (const Model& model : models) {
      if (is_among(function, model.names)) return &model;
    }
  }
  // Variants that differ in nothing that matters here. A fortified one is listed if it is allowed.
  for (const Name prefix : {"__isoc99_", "__isoc23_"}) {
    if (function.starts_with(prefix)) return find_model({function.begin() + prefix.size(), function.end()});
  }
  for (const Name suffix : {"64", "_unlocked"}) {
    if (function.ends_with(suffix)) return find_model({function.begin(), function.end() - suffix.size()});
  }
  return nullptr;
}

Sequel Library::call(const char* function, const Model& model) {
  function_ = function;
  // Even a call that succeeds may change errno.
  const Cell* error = world.state.cell_at(kErrno);
  if (error != nullptr && !error->is_unset() && !is_among(function, "__errno_location")) {
    const Intervals old = facts.possible(facts.view(memory.load(kErrno, 4), Sign::kSigned));
    memory.store(kErrno, facts.one_of(unite({{0, kLastErrno}}, old)).truncated(4));
  }
  for (int position = 0; model.uses[position] != '\0'; ++position)
    use_argument(position, model.uses[position]);
  finish(model.run(*this));
  return std::exchange(sequel, {});
}

void Library::use_argument(int position, char letter) {
  if (letter == 's' || letter == 'z') {
    read_string(letter == 's' ? pointer(position) : word(position));
  } else if (letter != '-') {
    machine.argument(position, letter == 'h' ? 2 : letter == 'i' ? 4 : 8, Sign::kUnsigned);
  }
}

void Library::finish(const Value& result) {
  if (world.path_ends) return;
  machine.set_result(result);
  sequel.returns.push_back(world.state);
}

Value Library::pointer(int position) {
  const Value address = word(position);
  memory.assume_not_null(address);
  return facts.simplified(address);
}

Value Library::fail(const Value& result) {
  memory.store(kErrno, facts.between(1, kLastErrno).truncated(4));
  return result;
}

Value Library::never_returns() {
  world.path_ends = true;
  return 0;
}

void Library::refuse_if_serving(const char* predicate) {
  if (world.state.phase < Phase::kAlone) world.report.refuse("%.80s %s", function_, predicate);
}

Value Library::up_to(const Value& most, Wide least) {
  const Value count = facts.between(least, std::clamp(facts.highest(most), least, max_of(8)));
  assume_at_most(count, most);
  return count;
}

Value Library::read_at_most(const Value& address, const Value& most) {
  if (!memory.is_string(address)) {
    memory.read(address, most);
    return up_to(most);
  }
  const Value count = memory.offset_in_string(address);
  assume_at_most(count, most);
  return count;
}

Value Library::new_string(Wide longest) {
  const Value block = memory.allocate();
  memory.write_string(block, facts.between(0, longest));
  return block;
}

Value Library::libc_buffer(const char* function, size_t size) {
  const uintptr_t buffer = program_.buffer_of(function);
  if (buffer == 0) world.report.refuse("the buffer of %s cannot be found in this libc", function);
  memory.allow_in_libc({buffer, buffer + size});
  return buffer;
}

}  // namespace coshim::analysis
