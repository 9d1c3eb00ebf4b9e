#include "launcher/inspect/unwinder.h"

#include <dwarf.h>
#include <libunwind.h>

#include <algorithm>
#include <cstring>

// What libunwind's own ptrace and core-file accessors are built on. It is exported, but in no header.
extern "C" int UNW_OBJ(dwarf_search_unwind_table)(unw_addr_space_t, unw_word_t, unw_dyn_info_t*,
                                                  unw_proc_info_t*, int, void*);

namespace coshim::inspect {

struct Unwinder::Accessors {
  static int find_rules(unw_addr_space_t space, unw_word_t address, unw_proc_info_t* rules, int in_full,
                        void* self) {
    const Process& process = static_cast<Unwinder*>(self)->process_;
    const Image* image = process.image_at(address);
    if (!image) return -UNW_ENOINFO;
    const auto segment = std::ranges::find(image->segments, PT_GNU_EH_FRAME, &Elf64_Phdr::p_type);
    // The one form of .eh_frame_hdr that linkers write and libunwind searches.
    struct {
      uint8_t version, pointer_encoding, count_encoding, table_encoding;
      int32_t frames;
      uint32_t count;
    } header{};
    if (segment == image->segments.end() || !process.read(image->bias + segment->p_vaddr, header) ||
        header.count_encoding != DW_EH_PE_udata4 ||
        header.table_encoding != (DW_EH_PE_datarel | DW_EH_PE_sdata4)) {
      return -UNW_ENOINFO;
    }
    unw_dyn_info_t table{};
    table.start_ip = image->begin;
    table.end_ip = image->end;
    table.format = UNW_INFO_FORMAT_REMOTE_TABLE;
    table.u.rti.segbase = image->bias + segment->p_vaddr;
    table.u.rti.table_data = table.u.rti.segbase + sizeof header;
    table.u.rti.table_len = header.count;  // in words, and an entry is one
    return UNW_OBJ(dwarf_search_unwind_table)(space, address, &table, rules, in_full, self);
  }

  static int read_memory(unw_addr_space_t, unw_word_t address, unw_word_t* word, int is_write, void* self) {
    return !is_write && static_cast<Unwinder*>(self)->read_word(address, *word) ? 0 : -UNW_EINVAL;
  }

  static int read_register(unw_addr_space_t, unw_regnum_t number, unw_word_t* word, int is_write,
                           void* self) {
    if (is_write || number < 0 || number > kInstructionPointer) return -UNW_EBADREG;
    *word = static_cast<Unwinder*>(self)->snapshot_->registers[number];
    return 0;
  }

  static unw_addr_space_t make_space() {
    unw_accessors_t accessors{};
    accessors.find_proc_info = find_rules;
    accessors.put_unwind_info = [](unw_addr_space_t, unw_proc_info_t*, void*) {};
    accessors.get_dyn_info_list_addr = [](unw_addr_space_t, unw_word_t*, void*) { return -UNW_ENOINFO; };
    accessors.access_mem = read_memory;
    accessors.access_reg = read_register;
    return unw_create_addr_space(&accessors, 0);
  }
};

Unwinder::Unwinder(const Process& process)
    : process_(process), space_(Accessors::make_space(), unw_destroy_addr_space) {
  unw_set_caching_policy(space_.get(), UNW_CACHE_GLOBAL);
}

const std::string& Unwinder::page_at(uintptr_t address) {
  const auto [entry, is_new] =
      (process_.image_at(address) ? image_pages_ : other_pages_).try_emplace(address);
  if (is_new) {
    // With the start of the next page, for a word that straddles the two.
    std::string& page = entry->second;
    page.resize(kPageBytes + sizeof(uintptr_t));
    page.resize(process_.read_some(address, page.data(), page.size()));
  }
  return entry->second;
}

bool Unwinder::read_word(uintptr_t address, uintptr_t& word) {
  const auto take = [&](const std::string& bytes, uintptr_t offset) {
    if (offset >= bytes.size() || bytes.size() - offset < sizeof word) return false;
    memcpy(&word, &bytes[offset], sizeof word);
    return true;
  };
  return take(snapshot_->stack, address - snapshot_->stack_address) ||
         take(page_at(address - address % kPageBytes), address % kPageBytes);
}

Trace Unwinder::unwind(const Snapshot& snapshot) {
  snapshot_ = &snapshot;
  other_pages_.clear();
  Trace trace;
  unw_cursor_t cursor;
  if (unw_init_remote(&cursor, space_.get(), this) != 0) return trace;
  int outcome = 1;
  for (; outcome > 0 && trace.addresses.size() < kMostFrames; outcome = unw_step(&cursor)) {
    unw_word_t address = 0;
    unw_get_reg(&cursor, UNW_REG_IP, &address);
    // A return address lies after its call, perhaps in the next line or function.
    const bool was_interrupted = trace.addresses.empty() || unw_is_signal_frame(&cursor) > 0;
    // A handler returns to the very start of libc's restorer.
    if (was_interrupted && !trace.addresses.empty()) ++trace.addresses.back();
    trace.addresses.push_back(was_interrupted ? address : address - 1);
  }
  if (outcome != 0) return trace;
  // libunwind also reports an end where it has no rules and no frame pointer to follow.
  const auto [entry, is_new] = has_rules_.try_emplace(trace.addresses.back());
  unw_proc_info_t rules{};
  if (is_new) entry->second = Accessors::find_rules(space_.get(), entry->first, &rules, 0, this) == 0;
  trace.is_complete = entry->second;
  return trace;
}

}  // namespace coshim::inspect
