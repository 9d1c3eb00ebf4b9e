// The rest of a reply, on its way to a slow reader. It acts as a larger send buffer, which outlives the
// worker.
//
// The worker writes the bytes to its link. Closing the link closes the client after the last of them.
// Shutting it down asks for an int, once they are all out: 0 or an errno. An error is also sent unasked.
//
// Until the last byte is out, the socket is set to reset when it is closed. So if the helper is killed, half
// a reply cannot pass for all of it.
#pragma once

#include "shim/queue/helper/job.h"

namespace coshim::queue::helper {

class Drain final : public Job {
 public:
  // `timeout` is how long the program's own write would have waited.
  Drain(Fd client, Fd link, pid_t worker, Nanoseconds timeout);
  ~Drain() override;

  // Sets the bound on all buffered bytes.
  static void read_memory_limits();
  static void shut_down(uint64_t id);
  // For a worker that has been waiting to exit since `start`. False while one of its readers is worth waiting
  // for.
  static bool settle(pid_t worker, Nanoseconds start);

  // Set while the server has gone.
  static inline constinit bool are_orphans = false;

 private:
  struct Chunk {
    Link<Chunk> link;
    size_t begin = 0;
    size_t end = 0;
    char bytes[(256 << 10) - 32];
  };

  void run() override;
  bool fill();
  bool flush();
  void fail(int error);
  void drop_chunk();
  Nanoseconds patience() const;

  Socket link_;
  const linger own_linger_;
  const pid_t worker_;
  const Nanoseconds timeout_;
  List<Chunk> chunks_;
  bool has_all_ = false;
  bool has_failed_ = false;
  bool shuts_down_ = false;
};

}  // namespace coshim::queue::helper
