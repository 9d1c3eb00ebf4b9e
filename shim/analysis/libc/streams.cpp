// Calls on FILE and DIR.
#include <dirent.h>

#include <climits>

#include "shim/analysis/libc/library.h"

namespace coshim::analysis {
namespace {

unsigned stream_at(Library& c, int position) { return c.stream(c.word(position)); }

Value open_stream(Library& c) {
  const auto modes = c.memory.constant_strings(c.word(1));
  const auto only_reads = [](std::string_view mode) {
    return mode.starts_with('r') && mode.find('+') == mode.npos;
  };
  if (!modes || !std::ranges::all_of(*modes, only_reads)) c.refuse_if_serving("may write to a file");
  c.check_readable_file(c.word(0));
  c.may_fail(0);
  return c.new_handle(Handle::kFileStream);
}

Value open_on_descriptor(Library& c) {
  const unsigned targets = c.descriptor(c.integer(0));
  c.control(targets, 0);
  return c.new_handle((targets & kClient) != 0 ? Handle::kClientStream : Handle::kFileStream);
}

Value descriptor_of(Library& c) {
  const unsigned targets = stream_at(c, 0);
  if (targets == kOutput || targets == kErrors) return targets == kOutput ? 1 : 2;
  if ((targets & ~(kClient | kFile)) != 0) c.control(targets);
  return c.new_handle((targets & kClient) != 0 ? Handle::kClient : Handle::kFile);
}

// Anything that may write out what the stream holds.
Value flush(Library& c, unsigned targets) {
  if ((targets & kClient) != 0) c.wait();
  c.control(targets);
  return 0;
}

Value flush_first(Library& c) { return flush(c, stream_at(c, 0)); }

Value flush_any(Library& c) {
  const unsigned targets = c.word(0).is(0) ? unsigned{kOther} : stream_at(c, 0);
  return flush(c, targets == kOutput || targets == kErrors ? unsigned{kFile} : targets);
}

Value set_buffer(Library& c) {
  if (!c.word(1).is(0)) c.refuse_if_serving("gives a stream a buffer of the program's");
  return flush_first(c);
}

// What is asked about a stream is a number up to `most`, or else `failure`.
Value ask(Library& c, Wide most, const Value& failure) {
  c.control(stream_at(c, 0), failure);
  return c.facts.between(0, most);
}

Value read_character(Library& c) {
  c.input(stream_at(c, 0));
  return c.facts.between(-1, UINT8_MAX);
}

Value read_line(Library& c) {
  const int shift = c.is_fortified();
  const Value buffer = c.word(0);
  const Value size = c.integer(1 + shift);
  // An error may come after some of the line, and leaves it without a zero.
  c.may_instead([&] {
    c.memory.may_write(buffer, size - 1);
    return c.fail(0);
  });
  c.input(stream_at(c, 2 + shift), 0);
  c.may_return(0);
  c.memory.write_string(buffer, c.up_to(size - 1, c.facts.lowest(size) > 1));
  return buffer;
}

Value read_items(Library& c) {
  const int shift = c.is_fortified();
  const Value size = c.word(1 + shift);
  const Value count = c.word(2 + shift);
  const auto bytes_in = [&](const Value& items) {
    return c.facts.view(compute(c.facts, Operator::kMultiply, size, items), Sign::kUnsigned);
  };
  c.memory.may_write(c.word(0), bytes_in(count));
  c.input(stream_at(c, 3 + shift), 0);
  if (count.is(1)) c.may_return(0);
  const Value items = count.is(1) ? count : c.up_to(count);
  if (size.is_constant() || items.is_constant()) c.memory.write(c.word(0), bytes_in(items));
  return items;
}

// The buffer must be one that this connection made, as it may be resized.
Value read_new_line(Library& c, int stream) {
  const Value slot = c.pointer(0);
  c.require_own_block(c.load_word(slot));
  const Value line = c.new_string(kLongestString - 1);
  c.memory.store(slot, line);
  c.memory.store(c.word(1), c.facts.anything());
  c.may_instead([&] {
    c.world.state.forget(region_around(static_cast<uintptr_t>(line.constant)));
    c.input(stream_at(c, stream));
    return Value(-1);
  });
  const Value length = c.memory.offset_in_string(line);
  c.assume_at_most(1, length);
  return length;
}

Value write_items(Library& c) {
  const Value count = c.word(2);
  const Value bytes = c.facts.view(compute(c.facts, Operator::kMultiply, c.word(1), count), Sign::kUnsigned);
  c.output(stream_at(c, 3), c.text_at(c.word(0), bytes), 0);
  return c.up_to(count);
}

Value write_character(Library& c) {
  c.output(stream_at(c, 1), {false, c.integer(0).is('\n')});
  return c.facts.between(0, UINT8_MAX);
}

Value write_string(Library& c, unsigned targets, bool adds_newline) {
  const Text text = c.text_at(c.pointer(0), {});
  c.output(targets, {text.has_own_words, text.ends_line || adds_newline});
  return c.facts.between(0, INT32_MAX);
}

Value read_directory(Library& c) {
  c.control(stream_at(c, 0), 0);
  c.may_return(0);
  const Value entry = c.memory.allocate();
  c.memory.write(entry, offsetof(dirent, d_name));
  c.memory.write_string(entry + offsetof(dirent, d_name), c.facts.between(1, NAME_MAX));
  return entry;
}

Value log_error(Library& c) {
  c.memory.read(kErrno, sizeof(int));
  c.output(kErrors, {true, true}, 0);
  return 0;
}

constexpr Model kModels[] = {
    {"fopen", "", open_stream},
    {"fdopen", "-z", open_on_descriptor},
    {"fileno", "", descriptor_of},
    {"fclose closedir rewind setlinebuf", "", flush_first},
    {"fflush", "", flush_any},
    {"setvbuf setbuf", "", set_buffer},
    {"fseek fseeko", "-wi", flush_first},
    {"ftell ftello", "", [](Library& c) { return ask(c, max_of(8), -1); }},
    {"ferror", "", [](Library& c) { return ask(c, 0, 1); }},
    {"feof", "", [](Library& c) { return ask(c, 1, 0); }},
    {"fgetc getc", "", read_character},
    {"fgets __fgets_chk", "", read_line},
    {"fread __fread_chk", "", read_items},
    {"getline", "", [](Library& c) { return read_new_line(c, 2); }},
    {"getdelim __getdelim", "--i", [](Library& c) { return read_new_line(c, 3); }},
    {"fputc putc", "", write_character},
    {"fputs", "", [](Library& c) { return write_string(c, stream_at(c, 1), false); }},
    {"puts", "", [](Library& c) { return write_string(c, c.standard_output(), true); }},
    {"fwrite", "", write_items},
    {"perror", "z", log_error},
    {"opendir", "z",
     [](Library& c) { return c.look_outside(), c.may_fail(0), c.new_handle(Handle::kFileStream); }},
    {"readdir", "", read_directory},
};

}  // namespace

std::span<const Model> stream_models() { return kModels; }

}  // namespace coshim::analysis
