// report.h: what the inspecting commands find, apart from how it is printed. Text here is still raw.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "launcher/words.h"

namespace coshim::inspect {

struct Heading {
  pid_t pid = 0;
  std::string program;
  std::string version;
  std::string mode;
  std::string reason;  // for the first thing that was left to the kernel

  bool has_coroutines() const { return mode != "idle" && mode != "native"; }
};

struct Counter {
  std::string name;
  uint64_t value = 0;

  // The others only ever grow.
  bool is_gauge() const {
    return name == "coroutines" || name == "loops" || name.starts_with("kernel_threads") ||
           name == "held_clients" || name == "buffered_bytes";
  }
};

struct Stats {
  Heading heading;
  std::vector<Counter> counters;
  std::map<std::string, uint64_t> dedicated{};  // threads that have their own kernel thread now, by reason
  pid_t parent = 0;
  uint64_t processes = 1;
  uint64_t kernel_threads = 0;  // as the kernel counts them, in any mode
  double seconds = 0;           // over which the counters have grown
  double cpu_seconds = 0;
  double loop_seconds = 0;  // that loops could have been busy for

  // 0 for a name that it lacks.
  uint64_t operator[](std::string_view name) const;
  std::optional<double> loop_utilisation() const;
  // The mean, in seconds.
  std::optional<double> run_queue_delay() const;
};

// The processes of a tree that have no Stats.
struct LeftOut {
  size_t not_shimmed = 0;
  size_t unreadable = 0;

  size_t count() const { return not_shimmed + unreadable; }
};

struct Descriptor {
  int number = -1;
  std::string kind;   // tcp, udp, unix, pipe, file and so on; empty if it has been closed
  std::string local;  // an address or a path
  std::string peer;
};

struct Wait {
  std::string reason;  // empty if there is none
  std::optional<Descriptor> descriptor;
  uintptr_t address = 0;  // of a futex
  std::string symbol;     // the variable that holds it
  uint64_t thread = 0;    // that holds the lock, or is being joined
  std::optional<double> seconds_left;
};

struct Row {
  uint64_t id = 0;
  std::string name;
  std::string state;
  std::optional<double> seconds;  // since it last got or left a CPU
  Wait wait;
  std::string client;               // the peer of an iterative server's connection
  std::optional<uint64_t> bytes{};  // of a queued client's request, or of its reply
  pid_t pid = 0;
  std::optional<double> cpu_seconds{};
  std::optional<double> cpu_share{};  // of one CPU, between two samples
  pid_t kernel_thread = 0;            // that it holds
  std::string dedicated{};            // why that is its own
};

struct Listing {
  Heading heading;
  std::vector<Row> rows;
};

struct Frame {
  uintptr_t address = 0;
  std::string function;  // these three are empty where unknown
  std::string module;
  std::string file;
  uintptr_t offset = 0;  // the address as the module's file has it
  int line = 0;
  bool is_inlined = false;
};

struct Stack {
  std::vector<Row> coroutines;
  std::vector<Frame> frames;  // innermost first
  std::string problem;        // why the frames stop short, if they do
};

// Unless it is `as_list`, there is one process.
void print_json(const std::vector<Listing>& listings, bool as_list);
void print_json(const std::vector<Stats>& all, LeftOut left_out, bool as_list);
void print_json(const Heading& heading, const std::vector<Stack>& stacks);

struct Columns {
  bool pid = false;
  bool by_client = false;  // in place of the name
  bool cpu_share = false;
};

Lines table_of(std::span<const Row> rows, Columns columns);
void print_queue_totals(const std::vector<Row>& rows);
void print_stacks(const std::vector<Stack>& stacks);
void print_folded(const std::vector<Stack>& stacks);
void print_counters(const std::vector<Stats>& all, LeftOut left_out, bool as_list);
void print_processes(const std::vector<Stats>& all);
void print_prometheus(const std::vector<Stats>& all);

}  // namespace coshim::inspect
