#include "shim/x86_64/analysis/carried.h"

#include <cstdio>
#include <utility>

namespace coshim::analysis {
namespace {

void note_used_origins(World& world) {
  Findings& findings = world.findings;
  const AcceptSite& site = world.site;
  const std::array registers = {site.rbx, site.rbp, site.r12, site.r13, site.r14, site.r15};
  for (size_t i = 0; i < findings.origins.size(); ++i) {
    const uintptr_t bits =
        i < registers.size() ? registers[i] : world.image.read(findings.origins[i], 8).value_or(0);
    if (findings.restored_by_unwinding.contains(bits)) findings.used_origins |= 1U << i;
  }
  for (uint32_t noted = 0; noted != findings.used_origins;) {
    noted = findings.used_origins;
    for (size_t i = 0; i < findings.origins.size(); ++i) {
      if ((noted >> i & 1) != 0)
        findings.note_read({findings.origins[i], findings.origins[i] + 8}, InheritedRead::kScalar);
    }
    for (const auto& [location, origins] : findings.copied_into) {
      if (findings.reads.contains(location)) findings.used_origins |= origins;
    }
  }
}

// The inherited read, if any, that lies in the array that an open write begins in.
std::optional<uintptr_t> read_within(World& world, uintptr_t begin, const OpenWrite& write) {
  const Findings& findings = world.findings;
  const bool has_symbol = world.image.variable_at(begin) != nullptr;
  uintptr_t end = write.limit;
  if (!has_symbol) {
    const auto capacity = findings.capacities.find(begin);
    if (capacity != findings.capacities.end() && capacity->second >= begin + 2 * kShortestBuffer)
      end = std::min(end, capacity->second + 1);
  }
  for (const auto& [at, read] : findings.reads) {
    if (at >= end) break;
    if (read.end <= begin) continue;
    const bool is_other_number = read.kind == InheritedRead::kScalar &&
                                 (write.element_sizes & (read.end - at)) == 0 &&
                                 (at < begin || at >= begin + 4);
    const bool is_other_text = read.kind == InheritedRead::kText && at >= begin + kShortestBuffer;
    if (is_other_number || is_other_text) {
      if (has_symbol || at < begin) continue;
      break;
    }
    if (const auto found = findings.softly_changed.first_in(common({at, read.end}, {begin, end})))
      return found;
  }
  return std::nullopt;
}

}  // namespace

SpanSet object_to_carried_state(World& world) {
  note_used_origins(world);
  if (const uintptr_t slot = world.report.verdict.line_pointer;
      slot != 0 && world.findings.stored_singly.first_in({slot, slot + 8}))
    world.findings.note_read({slot, slot + 8}, InheritedRead::kScalar);
  const Findings& findings = world.findings;
  SpanSet carried;
  const auto object = [&](std::optional<uintptr_t> address, uintptr_t end) {
    if (!address) return;
    world.report.object_to(*address, kCarriesOver);
    carried.add({*address, std::max(end, *address + 1)});
  };
  for (const auto& [at, read] : findings.reads) object(findings.changed.first_in({at, read.end}), read.end);
  for (const auto& [begin, write] : findings.open_writes)
    object(read_within(world, begin, write), write.limit);
  // A counter that hides in a buffer, unlike the first rounds of a loop that rewrites it from the start.
  for (const auto& [at, buffer] : findings.read_in_buffers) {
    const SpanSet& stores = at >= buffer + kShortestBuffer ? findings.stored_singly : findings.bytes_computed;
    if (!findings.stored_singly.covers({buffer, at + 1})) object(stores.first_in({at, at + 1}), at + 1);
  }
  // What is both read and written as a string from the same place on is a string of its own, unless a
  // loop only passes through there.
  for (const uintptr_t at : findings.text_read_in_buffers) {
    if (findings.open_writes.contains(at - 1) || findings.stored_singly.covers({at - 1, at})) continue;
    const auto write = findings.open_writes.find(at);
    if (findings.capacities.contains(at) ||
        (write != findings.open_writes.end() && !write->second.only_terminates))
      object(at, at + 1);
  }
  for (const auto& [at, read] : findings.reads)
    object(findings.provoked_writes.first_in({at, read.end}), read.end);
  return carried;
}

void find_scratch(World& world, const SpanSet& carried, bool is_complete) {
  constexpr size_t kMostScratch = 1 << 20;
  const Findings& findings = world.findings;
  const AcceptSite& site = world.site;
  Verdict& verdict = world.report.verdict;

  if (!is_complete || findings.reads.contains(verdict.line_pointer) || world.report.has_obstacle())
    verdict.line_pointer = 0;

  SpanSet shared = findings.signal_writes;
  for (const Span span : findings.signal_reads) shared.add(span);
  for (const FILE* stream : {stdout, stderr}) {  // setvbuf may have been given a static array.
    shared.add({reinterpret_cast<uintptr_t>(stream->_IO_buf_base),
                reinterpret_cast<uintptr_t>(stream->_IO_buf_end)});
  }
  SpanSet written = findings.written;
  for (const auto& [begin, write] : findings.open_writes) {
    // With no symbol to say otherwise, what a signal handler names is another variable.
    const auto other =
        world.image.variable_at(begin) == nullptr ? shared.first_in({begin + 8, write.limit}) : std::nullopt;
    written.add({begin, other.value_or(write.limit)});
  }

  // Best effort: what is carried or shared stays so. Of a loop that was not followed to its end, only the
  // buffers that it gave to calls are known to be scratch.
  SpanSet kept = carried;
  for (const SpanSet* others : {&std::as_const(shared), &findings.freed}) {
    for (const Span other : *others) kept.add(other);
  }
  if (!is_complete) {
    written = {};
    for (const auto& [begin, end] : findings.capacities) written.add({begin, end});
    for (const auto& [begin, read] : findings.reads) kept.add({begin, read.end});
  }

  verdict.stack_write_end = site.stack_pointer;
  size_t total = 0;
  const auto add = [&](Span span) {
    if (span.size() == 0) return;
    if ((total += span.size()) > kMostScratch)
      return world.report.object_to(span.begin, "is too large to copy for each connection");
    if (verdict.scratch_count == Verdict::kMaxScratch)
      return world.report.object("the loop writes too many separate variables");
    verdict.scratch_ranges[verdict.scratch_count++] = {span.begin, span.size()};
  };
  for (Span span : written) {
    if (const auto address = shared.first_in(span))
      world.report.object_to(*address, "is shared with a signal handler");
    if (span.begin >= site.stack_pointer && span.begin < site.stack_end) {
      verdict.stack_write_end = std::max(verdict.stack_write_end, std::min(span.end, site.stack_end));
      continue;
    }
    for (const Span other : kept) {
      if (common(other, span).size() == 0) continue;
      add({span.begin, std::max(span.begin, other.begin)});
      span.begin = std::min(other.end, span.end);
    }
    add(span);
  }
}

}  // namespace coshim::analysis
