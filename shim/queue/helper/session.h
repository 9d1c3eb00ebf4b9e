// The helper's end of one link: it answers a worker's requests. See link.h.
#pragma once

#include "shim/queue/helper/job.h"

namespace coshim::queue::helper {

// Accepts links for as long as the helper is needed, and then ends the process. Returns only with -errno.
long serve_workers(Fd rendezvous, pid_t parent_of_worker);

}  // namespace coshim::queue::helper
