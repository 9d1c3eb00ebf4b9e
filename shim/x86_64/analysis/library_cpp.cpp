// The steps that stand for libstdc++: exceptions, strings and streams.
#include <dlfcn.h>
#include <fcntl.h>

#include <cstring>

#include "shim/x86_64/analysis/arithmetic.h"
#include "shim/x86_64/analysis/library.h"

namespace coshim::analysis {
namespace {

// The layout of std::string in the ABI of GCC 5 and later.
constexpr int64_t kStringLength = 8;
constexpr int64_t kShortText = 16;

// Whether a stream that outlives the connection is cout, cerr, clog or an ofstream.
bool is_log_stream(Image& image, uintptr_t stream) {
  Dl_info info{};
  if (dladdr(reinterpret_cast<void*>(image.read(stream, 8).value_or(0)), &info) != 0 &&
      info.dli_sname != nullptr && strstr(info.dli_sname, "basic_ofstreamIc") != nullptr) {
    return true;
  }
  if (dladdr(reinterpret_cast<void*>(stream), &info) == 0 || info.dli_sname == nullptr) return false;
  const std::string_view name = info.dli_sname;
  return name == "_ZSt4cout" || name == "_ZSt4cerr" || name == "_ZSt4clog";
}

}  // namespace

void Library::set_string(const Value& object, const Value& old_text) {
  store(object, join(join(old_text.pointer_part(), object + kShortText), Value::pointer(kOpaque)));
  store(object + kStringLength, Memory::any_length());
  memory_.fill(object + kShortText, Value::number(16), Content::kWhole);
}

// A stream calls its buffer's virtual functions, which must not be the program's.
void Library::check_stream_buffers() {
  constexpr uintptr_t kFirstAfterDestructors = 2;
  constexpr uintptr_t kVirtualFunctions = 14;
  Image& image = world_.image;
  for (const uintptr_t base : stream_buffers_.bases()) {
    const uintptr_t buffer = base + stream_buffers_.first;
    const Cell* cell = world_.state.cell_at(buffer);
    const Value tables = cell != nullptr ? cell->value : Value::of(image.read(buffer, 8).value_or(0));
    for (const uintptr_t table : tables.bases()) {
      // Other things come to lie here once the buffer is gone, so this must look like its table.
      int own = 0;
      int inherited = 0;
      for (uintptr_t slot = kFirstAfterDestructors; slot < kVirtualFunctions; ++slot) {
        const uintptr_t function = image.read(table + tables.first + 8 * slot, 8).value_or(0);
        const Mapping* mapping = image.mapping_at(function);
        if (mapping != nullptr && mapping->executable) ++(image.is_system_code(function) ? inherited : own);
      }
      if (own != 0 && own + inherited == kVirtualFunctions - kFirstAfterDestructors)
        world_.report.object("a stream has a buffer class of the program's own");
    }
  }
}

// Inlined code reads a stream's buffer pointers and counts, so they must not keep their first values.
void Library::use_stream(const Value& stream) {
  constexpr int64_t kBufferEnd = 112;
  sequel_.result = stream;
  const auto address = stream.exact();
  if (address && is_inherited(*address) && !world_.state.is_written(*address) &&
      is_log_stream(world_.image, *address))
    return logs();
  if (!address &&
      std::ranges::all_of(stream.bases(),
                          [&](uintptr_t base) { return is_log_stream(world_.image, base); }) &&
      stream.targets != 0)
    return logs();
  require_own(stream);
  check_stream_buffers();
  for (int64_t offset = 8; offset < kBufferEnd; offset += 8) {
    const bool is_set = !address || (world_.state.is_written(*address + offset) &&
                                     world_.state.is_written(*address + offset + 7));
    const Value old = is_set ? load(stream + offset) : Value{};
    const bool is_vtable = old.exact() && world_.image.module_at(*old.exact()) != nullptr;
    if (!is_vtable) store(stream + offset, join(old, Value::opaque()));
  }
}

bool Library::use_cpp(uint32_t word, const Parameters& p) {
  const auto at = [&](int i) { return value_of(p[i]); };
  const auto remember = [&](uintptr_t slot, const Value& value) {
    const Cell* old = world_.state.cell_at(slot);
    world_.state.put({{slot, slot + 8}, old != nullptr ? join(old->value, value) : value});
  };
  const auto recall = [&](uintptr_t slot) {
    const Cell* cell = world_.state.cell_at(slot);
    return cell != nullptr ? cell->value.pointer_part() : Value{};
  };
  constexpr uintptr_t kDestructor = kException + 8;
  switch (word) {
    case verb("throws"):
      sequel_.throws = true;
      break;
    case verb("throw"):
      remember(kException, at(0));
      remember(kDestructor, at(1));
      [[fallthrough]];
    case verb("unwinds"):
      sequel_.throws = true;
      sequel_.returns = false;
      break;
    case verb("caught"):
      if (world_.state.freed_in_unwinding != 0)
        world_.report.object_to(world_.state.freed_in_unwinding, kIsFreed);
      world_.state.is_unwinding = false;
      set_result(join(recall(kException), Value::pointer(kOpaque)));
      break;
    case verb("end_catch"):
      sequel_.callback = recall(kDestructor);
      sequel_.callback_argument = recall(kException);
      break;
    case verb("string"):
      memory_.read_bytes(load(at(0)), load(at(0) + kStringLength));
      break;
    case verb("string_ends"):
      release(load(at(0)));
      break;
    case verb("new_text"):
      set_result(Value::pointer(kOpaque));
      break;
    case verb("new_string"):
    case verb("edit"):
      set_string(at(0), word == verb("edit") ? load(at(0)) : Value{});
      sequel_.result = at(0);
      break;
    case verb("new_ios"): {
      constexpr int64_t kIosSize = 264;
      memory_.fill(at(0) + 8, Value::number(kIosSize - 8), Content::kWhole, Value::opaque());
      break;
    }
    case verb("stream_buffer"):
      stream_buffers_ = join(stream_buffers_, at(0).pointer_part());
      break;
    case verb("stream"):
      use_stream(at(0));
      break;
    case verb("filebuf_open"): {
      enum : uint8_t { kAppend = 1, kAtEnd = 2, kBinary = 4, kIn = 8, kOut = 16 };
      const int64_t mode = integer(p[1]).exact().value_or(kIn | kOut) & ~(kAtEnd | kBinary);
      descriptors_.open(at(0),
                        mode == kIn                         ? O_RDONLY
                        : (mode | kOut) == (kOut | kAppend) ? O_WRONLY | O_APPEND
                                                            : O_RDWR,
                        "a file stream");
      break;
    }
    default:
      return false;
  }
  return true;
}

}  // namespace coshim::analysis
