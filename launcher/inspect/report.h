// report.h: what the inspecting commands find, apart from how it is printed. Text here is still raw.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace coshim::inspect {

struct Heading {
  pid_t pid = 0;
  std::string program;
  std::string version;
  std::string mode;
  std::string reason;  // for the first thing that was left to the kernel
};

struct Counter {
  std::string name;
  uint64_t value = 0;

  // The others only ever grow.
  bool is_level() const {
    return name == "coroutines" || name.starts_with("kernel_threads") || name == "held_clients" ||
           name == "buffered_bytes";
  }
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

void print_json(const Heading& heading, const std::vector<Row>& rows);
void print_json(const Heading& heading, const std::vector<Stack>& stacks);
void print_json(const Heading& heading, const std::vector<Counter>& counters);

void print_table(const Heading& heading, const std::vector<Row>& rows);
void print_stacks(const std::vector<Stack>& stacks);
void print_folded(const std::vector<Stack>& stacks);
void print_counters(const Heading& heading, const std::vector<Counter>& counters);
void print_prometheus(const Heading& heading, const std::vector<Counter>& counters);
void print_rates(const Heading& heading, const std::vector<Counter>& before,
                 const std::vector<Counter>& after, double seconds);

}  // namespace coshim::inspect
