// Where a Thread lives. At the top of its own stack it takes no memory, unless it pushes the program's frames
// into one more page. So it goes there only while an earlier thread's frames show that there is room.
#pragma once

#include "shim/threads/scheduler/thread.h"

namespace coshim::threads {

// Lowers `stack_top` if it takes that place. Null when memory has run out.
Thread* create_thread(Environment& environment, char* stack_base, char*& stack_top);
void destroy_thread(Thread& thread);

// For a thread that has just joined the table. Needs the table's lock.
void sample_stack_depth(const Thread& newest);

}  // namespace coshim::threads
