// The steps that deal in memory and results.
#include "shim/x86_64/analysis/library.h"

#include <netinet/in.h>

#include "shim/x86_64/analysis/arithmetic.h"
#include "shim/x86_64/analysis/error_numbers.h"

namespace coshim::analysis {
namespace {

constexpr uintptr_t kLineBuffer = kOpaque + (1 << 20);  // What Verdict::line_pointer leads to.

Value or_null(const Value& pointer) { return join(pointer, Value::number(0)); }

Value up_to(int64_t lo, const Value& most) {
  const bool is_bounded = most.targets == 0 && most.lo >= -1 && !most.has(Value::kUnsure);
  return Value::between(lo, is_bounded ? std::clamp<int64_t>(most.hi, 0, kFar) : kFar);
}

// A cell in front of an allocation shows that it has not been freed.
Span liveness_of(uintptr_t block) { return {block - kFar - 8, block - kFar}; }

bool can_fail(uint32_t word) {
  constexpr std::array kWords = {
      verb("status"), verb("heap"),      verb("realloc"), verb("recv"),        verb("buffer_or_new"),
      verb("give"),   verb("waits"),     verb("spawns"),  verb("wait"),        verb("lookup"),
      verb("exec"),   verb("exec_list"), verb("logs"),    verb("filebuf_open")};
  return std::ranges::count(kWords, word) != 0;
}

}  // namespace

Value Library::argument(int position) {
  const State& state = world_.state;
  const int on_stack = position - static_cast<int>(kArguments.size());
  if (on_stack >= 0) return memory_.load(Value::of(state.stack_pointer() + 8 + 8 * on_stack), 8);
  const Value value = memory_.use(memory_.look_at(state.registers[kArguments[position]]));
  return value.is_nothing() ? Value::data() : value;
}

Value Library::value_of(Parameter parameter) {
  switch (parameter.kind) {
    case Parameter::kAbsent:
      return Memory::any_length();
    case Parameter::kLiteral:
      return Value::number(parameter.number);
    case Parameter::kProduct: {
      const Value size = argument(parameter.number).resized(8);
      const Value count = argument(parameter.factor).resized(8);
      return size.exact() == 1    ? count
             : count.exact() == 1 ? size
                                  : compute(Operator::kMultiply, size, count);
    }
    default:
      return argument(parameter.number).resized(8);
  }
}

Value Library::load(const Value& pointer, int size) {
  return pointer.targets == 0 && pointer.lo == pointer.hi ? Value::number(0, size)
                                                          : memory_.load(pointer, size);
}

void Library::store(const Value& pointer, const Value& value) {
  if (!pointer.is_zero()) memory_.store(pointer, value);
}

void Library::scan(const Value& pointer, const Value& most) { memory_.read_bytes(pointer, up_to(0, most)); }

void Library::update(const Value& pointer, const Value& length) {
  memory_.read_bytes(pointer, length);
  memory_.fill(pointer, length, Content::kWhole);
}

// A logger makes its line in a buffer first.
void Library::put_text(const Value& pointer, const Value& length) {
  facts_.confines_old_error = std::ranges::none_of(pointer.bases(), is_library_memory);
  const unsigned traits = world_.sees_old_error ? Value::kOldError | Value::kSurelyOld : 0U;
  memory_.fill(pointer, length, Content::kText, Value::data().with(traits));
}

void Library::set_result(const Value& value) {
  sequel_.result = value;
  if (!value.exact()) sequel_.result.id = result_id_;
}

Value Library::allocate() {
  const uintptr_t next = kFirstAllocation + (allocations_.size() << 32);
  const uintptr_t block = allocations_.try_emplace(site_, next).first->second;
  if (world_.state.cell_at(liveness_of(block).begin) != nullptr) Universe::current().mark_repeated(block);
  world_.state.put({liveness_of(block), Value::number(1)});
  return Value::pointer(block);
}

// If nothing catches an exception, no destructor runs.
void Library::object_unless_fatal(uintptr_t location, const char* predicate) {
  if (world_.state.is_unwinding) {
    world_.state.freed_in_unwinding = location;
  } else {
    world_.report.object_to(location, predicate);
  }
}

// A pointer that is null before the first client stays so for each, unless the program looks at it before
// getline has succeeded, or frees the buffer itself.
void Library::get_line(const Value& pointer) {
  State& state = world_.state;
  uintptr_t& known = world_.report.verdict.line_pointer;
  const uintptr_t slot = pointer.exact().value_or(0);
  const bool is_written = state.is_written(slot);
  const bool is_serving = state.phase == Phase::kServing;
  if (known == 0 && is_serving && is_inherited(slot) && !is_written && world_.image.read(slot, 8) == 0)
    known = slot;
  if (slot == 0 || slot != known || !is_serving) {
    release(load(pointer));
    return store(pointer, Value::opaque());
  }
  if (const Cell* old = state.cell_at(slot);
      old != nullptr && std::ranges::any_of(old->value.bases(), is_inherited))
    release(load(pointer));
  memory_.fill(pointer, Value::number(8), Content::kWhole, Value::pointer(kLineBuffer));
  if (!is_written) state.promises.push_back({result_id_, 1, {slot, slot + 8}, true});
}

void Library::release(const Value& pointer) {
  if (const uintptr_t slot = world_.report.verdict.line_pointer;
      std::ranges::binary_search(pointer.bases(), kLineBuffer))
    world_.findings.note_read({slot, slot + 8}, InheritedRead::kScalar);
  const auto block = pointer.pointer_part().exact();
  if (block && region_of(*block) >= kFirstAllocation) {
    world_.state.erase({liveness_of(region_of(*block)).begin, region_of(*block) + kFar});
  }

  if (world_.state.phase != Phase::kServing) return;
  for (const uintptr_t base : pointer.bases()) {
    // Paths that free a local or a global, such as a short string's own buffer, are never taken.
    const bool is_variable = Span{world_.site.stack_pointer, world_.site.stack_end}.contains(base) ||
                             world_.image.module_at(base) != nullptr;
    if (!is_inherited(base) || is_variable) continue;
    object_unless_fatal(base, kIsFreed);
    if (!world_.state.is_unwinding) world_.findings.freed.add(world_.image.object_at(base).value_or(Span{}));
  }
}

void Library::require_own(const Value& object) {
  if (world_.state.phase != Phase::kServing) return;
  if (object.targets == 0) memory_.read_string(object);
  for (const uintptr_t base : object.bases()) {
    const uintptr_t address = base + std::max(object.first, 0);
    if (is_inherited(address) && !world_.state.is_written(address)) {
      object_unless_fatal(address, "is a library's object that all connections share");
    }
  }
}

// A handler that never looks at what a read of its client returned cannot tell that nothing came.
bool Library::is_result_dropped() {
  constexpr int kInstructionsSearched = 16;
  const Cell* return_address = world_.state.cell_at(world_.state.stack_pointer());
  uintptr_t pc =
      facts_.reads_client && return_address != nullptr ? return_address->value.exact().value_or(0) : 0;
  for (int i = 0; pc != 0 && i < kInstructionsSearched; ++i, pc = program_.at(pc).next) {
    const Operation& operation = program_.at(pc);
    const Operand& first = operation.operands[0];
    const Operand& second = operation.operands[1];
    const auto names_result = [](const Operand& operand) {
      return operand.kind != Operand::kVector && (operand.base == kRax || operand.index == kRax);
    };
    const auto mentions = std::ranges::count_if(operation.operands, names_result);
    const bool is_target = first.kind == Operand::kRegister && first.base == kRax;
    const bool clears =
        operation.mnemonic == ZYDIS_MNEMONIC_XOR && second.kind == Operand::kRegister && mentions == 2;
    if (mentions != 0) return is_target && (clears || (mentions == 1 && !first.is_read));
    if (operation.flow != Operation::kNext) return operation.flow == Operation::kCall;
  }
  return false;
}

bool Library::access_memory(uint32_t word, const Parameters& p) {
  const auto at = [&](int i) { return value_of(p[i]); };
  const auto address_size = [&] { return Value::number(integer(p[0]).exact() == AF_INET ? 4 : 16); };
  switch (word) {
    case verb("str"):
      memory_.read_string(at(0));
      break;
    case verb("bytes"):
      memory_.read_bytes(at(0), at(1));
      break;
    case verb("scan"):
      scan(at(0), at(1));
      break;
    case verb("set"):
      memory_.fill(at(0), at(1), Content::kWhole);
      break;
    case verb("set_pointers"):
      memory_.fill(at(0), at(1), Content::kWhole, Value::opaque());
      break;
    case verb("update"):
      update(at(0), at(1));
      break;
    case verb("part"):
      memory_.fill(at(0), at(1), Content::kBytes);
      break;
    case verb("text"):
      put_text(at(0), at(1));
      break;
    case verb("copy"):
      memory_.copy(at(0), at(1), at(2));
      break;
    case verb("memset"):
      memory_.fill(at(0), at(2), Content::kWhole, at(1).resized(1));
      break;
    case verb("point"):
      store(at(0), at(1).onwards());
      break;
    case verb("give"):
      store(at(0), Value::opaque());
      break;
    case verb("own"):
      require_own(at(0));
      break;
    case verb("free"):
      release(at(0));
      break;
    case verb("recv"):
      memory_.fill_if(result_id_, is_result_dropped() ? 1 : 0, at(0), at(1), Content::kReceived);
      set_result(
          up_to(-1, at(1)).with(Value::kReceived | (facts_.reads_back_end ? Value::kFromBackEnd : 0U)));
      break;
    case verb("line"):
      memory_.fill_if(result_id_, is_result_dropped() ? 1 : 0, at(0), integer(p[1]), Content::kText);
      set_result(or_null(at(0)));
      break;
    case verb("append"):
      memory_.read_string(at(0));
      put_text(at(0).onwards(), Memory::any_length());
      break;
    case verb("strcpy"): {
      const auto strings = memory_.constant_strings(at(1));
      const bool is_known = strings && strings->size() == 1;
      if (!strings) memory_.read_string(at(1));
      put_text(at(0), is_known ? Value::number(strings->front().size() + 1) : Memory::any_length());
      break;
    }
    case verb("address"):  // A socket address or option, and a pointer to its length.
      memory_.fill(at(0), load(at(1), 4), Content::kWhole);
      store(at(1), Value::between(0, sizeof(sockaddr_storage), 4));
      break;
    case verb("inet_pton"):
      memory_.fill(at(1), address_size(), Content::kWhole);
      break;
    case verb("inet_ntop"):
      memory_.read_bytes(at(1), address_size());
      break;
    case verb("getline"):
      get_line(at(0));
      store(at(1), Value::data());
      set_result(Value::between(-1, kFar));
      break;
    case verb("basename"):  // It may cut the path short, or answer with a constant.
      memory_.store(at(0).onwards(), Value::number(0, 1));
      set_result(join(at(0).onwards(), Value::pointer(kOpaque)));
      break;
    case verb("qsort"):
      memory_.copy(at(0).onwards(), at(0), Memory::any_length());
      sequel_.callback = at(1);
      sequel_.callback_argument = at(0).onwards();
      break;
    case verb("library_callback"):
      if (const Value callback = at(0);
          !callback.is_zero() && !world_.image.is_libc(callback.exact().value_or(0))) {
        world_.report.object("%s calls back into the program", function_);
      }
      break;
    case verb("printf"):
      print(at(0), {p[0].number + 1, {}});
      break;
    case verb("vprintf"):
      print(at(0), {0, argument(p[0].number + 1)});
      break;
    case verb("scanf"):
      parse(at(0), {p[0].number + 1, {}});
      break;
    default:
      return false;
  }
  return true;
}

bool Library::give_result(uint32_t word, const Parameters& p) {
  const auto at = [&](int i) { return value_of(p[i]); };
  switch (word) {
    case verb("unknown"):
      set_result(Value::data());
      break;
    case verb("status"):
      set_result(Value::between(-1, 0));
      break;
    case verb("fails"):
      facts_.can_fail = true;
      break;
    case verb("or_nothing"):
      facts_.may_find_nothing = true;
      break;
    case verb("error_code"):
      facts_.can_fail = true;
      set_result(Value::data().with(Value::kFailsUnlessZero));
      break;
    case verb("character"):
      set_result(Value::between(-1, UINT8_MAX).with(Value::kFromData));
      break;
    case verb("count"):
      set_result(up_to(-1, at(0)));
      break;
    case verb("items"):
      set_result(up_to(0, at(0)));
      break;
    case verb("length"):
      set_result(Value::between(-1, kFar));
      break;
    case verb("size"):
      facts_.confines_old_error = true;
      set_result(Memory::any_length());
      break;
    case verb("arg"):
      sequel_.result = at(0);
      break;
    case verb("within"):
      set_result(or_null(at(0).onwards()));
      break;
    case verb("past"):
      set_result(at(0).onwards());
      break;
    case verb("opaque"):
      set_result(Value::opaque());
      break;
    case verb("buffer_or_new"):
      set_result(join(at(0), Value::opaque()));
      break;
    case verb("heap"):
      set_result(allocate());
      break;
    case verb("zeroed"):
      memory_.fill(sequel_.result, Value::number(kFar - 1), Content::kWhole, Value::number(0));
      break;
    case verb("or_null"):
      set_result(or_null(sequel_.result));
      break;
    case verb("realloc"):  // As if it grew in place, which keeps the contents.
      for (const uintptr_t base : at(0).bases()) {
        if (base >= kMadeUp) Universe::current().mark_repeated(base);
      }
      release(at(0));
      set_result(or_null(at(0).has_number() ? join(at(0).pointer_part(), allocate()) : at(0)));
      break;
    default:
      return false;
  }
  return true;
}

// A forked child may have made the client its standard output.
void Library::logs() {
  (world_.state.phase == Phase::kForkedChild ? facts_.writes_peer : facts_.only_logs) = true;
  partings_.note_deed();
}

// Where what a call makes of an inherited errno cannot be followed, no reply may come after it.
void Library::check_old_errors() {
  State& state = world_.state;
  if (world_.sees_old_error && (!(facts_.only_logs || facts_.confines_old_error) || facts_.writes_peer))
    state.note(kHoldsOldError);
  if (facts_.writes_peer && state.cell_at(kHoldsOldError) != nullptr) object_to_old_error(world_);
}

Sequel Library::call(const char* function, const Effect& effect, uint32_t site) {
  function_ = function;
  site_ = site;
  result_id_ = Universe::current().new_id();
  facts_ = {};
  world_.sees_old_error = false;
  sequel_ = {};
  set_result(Value::data());
  for (const auto& [word, p] : effect) {
    const bool is_of_descriptors = use_descriptor(word, p);
    facts_.can_fail |= is_of_descriptors || can_fail(word);
    if (!is_of_descriptors && !access_memory(word, p) && !give_result(word, p) && !use_process(word, p) &&
        !use_libc_buffer(word, p) && !use_cpp(word, p)) {
      world_.report.object("the effects of %s are misspelt in coshim's table", function);
    }
  }
  // Another handler's request could come between the two, as between a read of a counter and its update.
  if (facts_.asks_again)
    world_.report.object("%s sends a back end a second request, which may rest on the first", function);
  check_old_errors();
  if (facts_.may_find_nothing && !sequel_.result.exact()) sequel_.result.traits |= Value::kEndLooksAlike;
  if (facts_.can_fail) sequel_.result = note_fallible_call(world_, sequel_.result);
  return sequel_;
}

}  // namespace coshim::analysis
