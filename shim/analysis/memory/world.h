// world.h: what all parts of one analysis share.
#pragma once

#include "shim/analysis/memory/state.h"

namespace coshim::analysis {

// What has been learnt on all paths together.
struct Findings {
  SpanSet written;       // Of memory that outlives the connection...
  SpanSet buffers;       // ...and the part of that which was written as an array.
  SpanSet stored_words;  // Where eight bytes other than zeros were stored, at a constant address.
  SpanSet carried;       // Variables whose old value was used.

  SpanSet signal_reads;
  SpanSet signal_writes;
  bool signal_changes_memory = false;  // The one being explored does.
  bool reads_signal_flag = false;

  bool returns_to_accept = false;
  bool hands_on = false;
  bool exits = false;
  bool sleeps = false;
  bool reads_clock = false;
};

struct World {
  const AcceptSite& site;
  Image& image;
  Report& report;
  uint16_t peer_family;
  uint32_t peer_size;           // Of every client's address, or 0 if they differ.
  uintptr_t outermost_catcher;  // The stack pointer of the oldest frame that has landing pads, or 0.
  Findings findings = {};
  State state = {};        // The path being followed...
  bool path_ends = false;  // ...which goes no further.

  bool outlives_connection(uintptr_t address) const {
    return address < kMadeUp && (address >= site.stack_pointer || !image.is_stack(address));
  }
};

}  // namespace coshim::analysis
