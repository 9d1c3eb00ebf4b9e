#include "shim/overlap/server.h"

#include <netdb.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

#include "core/memory.h"
#include "shim/hooks/blocking.h"
#include "shim/overlap/children.h"
#include "shim/overlap/holdings.h"
#include "shim/overlap/signals.h"
#include "shim/overlap/streams.h"
#include "shim/overlap/thresholds.h"
#include "shim/x86_64/machine.h"

namespace coshim::overlap {
namespace {

constexpr size_t kSchedulerStackBytes = 128 << 10;

// How long the end of the loop waits for clients that Linux would not have accepted yet.
constexpr Nanoseconds kGrace = kSecond;

// Before each so many more connections, this much memory must be there for the handlers' own needs.
constexpr size_t kConnectionsPerProbe = 32;
constexpr size_t kHeadroom = 16 << 20;

void route_calls_to(Connection* connection) {
  hooks::hooked_task = connection;
  machine::set_gate_caller(connection);
}

}  // namespace

constinit Server* server = nullptr;
constinit Connections connections;

Server::Server(const analysis::AcceptSite& site, int flags, const analysis::Verdict& verdict, bool has_gate)
    : acceptor(environment, site.listener, flags),
      stage(reinterpret_cast<char*>(verdict.stack_write_end), reinterpret_cast<char*>(site.stack_end)),
      has_gate(has_gate),
      uses_select(verdict.uses_select),
      may_call_daemons(settings().overlap == Overlap::kAlways),
      may_linger(!has_gate || lingers(site.listener)),
      peer_(reinterpret_cast<sockaddr*>(site.peer_address)),
      peer_size_(reinterpret_cast<socklen_t*>(site.peer_length)) {}

long Server::open(const analysis::Verdict& verdict) {
  if (const long error = environment.open()) return error;
  stack_ = Stack::map(kSchedulerStackBytes);
  if (!stack_ || !io::DescriptorTable::start() || !holdings::start() || !stage.remember(verdict.scratch()))
    return -ENOMEM;
  loop.take_seat();
  acceptor.loop = &loop;
  return acceptor.open();
}

void Server::pass_on_errors() {
  last_errno_ = errno;
  last_h_errno_ = h_errno;
}

long Server::run() {
  pass_on_errors();
  loop.root.start_on(
      stack_.top, [](void* self) { static_cast<Server*>(self)->schedule(); }, this);
  stage.become_original(loop.root);
  return return_from_accept(*running);
}

// A connection that starts without a client is there to run signal handlers, or to wait for the first.
long Server::return_from_accept(Connection& self) {
  errno = last_errno_;
  h_errno = last_h_errno_;
  if (self.accepted >= 0) {
    if (peer_) {
      std::memcpy(peer_, &acceptor.peer, std::min(*peer_size_, acceptor.peer_size));
      *peer_size_ = acceptor.peer_size;
    }
    signals::leave_runtime();
    return self.accepted;
  }
  signals::leave_runtime();
  signals::enter_runtime();
  if (server && connections.front() != &self) finish();
  const Call call = Call::of(SYS_accept4, acceptor.listener, peer_, peer_size_, acceptor.flags);
  const long result = self.interruption == Interruption::kFails ? -EINTR : self.kernel_call(call);
  if (server && result >= 0) adopt_client(self, result);
  signals::leave_runtime();
  return result;
}

void Server::adopt_client(Connection& connection, int client) {
  acceptor.introduce(client);
  holdings::note_opened(connection, client);
  connection.accepted = client;
  connection.id = ++last_id_;
  connection.started = now();
  ++status.coroutines_started;
}

void Server::schedule() {
  for (;;) {
    if (connections.empty() || signals::held != 0) {
      Connection* messenger = stage.clear() ? make_connection() : nullptr;
      if (!messenger && connections.empty()) fatal("no memory is left for a connection");
      if (messenger) {
        run_turn(*messenger);
        continue;
      }
    }
    if (has_listener && !leaver_ && !is_paused_) acceptor.watch();
    Coroutine* next = loop.next();
    if (next == &acceptor) {
      admit();
    } else if (next && clear_stage_for(*next)) {
      run_turn(static_cast<Connection&>(*next));
    }
  }
}

bool Server::clear_stage_for(Coroutine& next) {
  if (stage.holder() == &next || stage.clear()) return true;
  short_of_memory_.push_back(next);
  return false;
}

// The stage must be clear.
Connection* Server::make_connection() {
  Connection* connection = create<Connection>(environment);
  if (!connection) return nullptr;
  if (!stage.copy_original(*connection)) {
    destroy(connection);
    return nullptr;
  }
  stage.wipe_stack();
  connections.push_back(*connection);
  ++live_;
  return connection;
}

bool Server::has_memory_to_spare() {
  if (live_ < live_with_headroom_) return true;
  void* probe = map_pages(kHeadroom);
  if (!probe) return false;
  unmap_pages(probe, kHeadroom);
  live_with_headroom_ = live_ + kConnectionsPerProbe;
  return true;
}

// An error that lasts is left for the program's own accept to meet, once the others have ended.
void Server::admit() {
  acceptor.note_picked();
  if (!has_listener || leaver_ || !acceptor.has_client()) return;
  const bool has_room = holdings::has_room_for_client() && has_memory_to_spare() && stage.clear();
  Connection* connection = has_room ? make_connection() : nullptr;
  const long client = connection ? acceptor.take_client() : -ENOMEM;
  if (client >= 0) {
    adopt_client(*connection, client);
    return run_turn(*connection);
  }
  if (connection) retire(*connection);
  is_paused_ = client != -EINTR && client != -EAGAIN && client != -ECONNABORTED;
}

void Server::run_turn(Connection& connection) {
  stage.bring_on(connection);
  running = &connection;
  connection.calls_left = Task::kCallsPerTurn;
  if (connection.has_own_mask) signals::load_mask(connection);
  route_calls_to(&connection);
  loop.run(connection);
  route_calls_to(nullptr);
  if (connection.has_own_mask) signals::save_mask(connection);
  running = nullptr;
  if (std::exchange(has_finished_, false)) retire(connection);
  while (Coroutine* waiting = short_of_memory_.pop_front()) environment.schedule(*waiting, &loop);
}

void Server::retire(Connection& connection) {
  if (connection.id != 0) ++status.coroutines_finished;
  holdings::release(connection);
  if (connection.has_children) children::release(connection);
  stage.remove(connection);
  connections.remove(connection);
  destroy(&connection);
  --live_;
  is_paused_ = false;
  // The oldest may open and run what the others may not.
  Connection* oldest = connections.front();
  if (oldest && oldest->wait_reason() == WaitReason::kCondition) oldest->wake(Wake::kInterrupt, &loop);
  if (leaver_ && leaver_ == oldest) leaver_->wake(Wake::kEvent, &loop);
}

void Server::finish() {
  pass_on_errors();
  signals::handler_frame = nullptr;
  has_finished_ = true;
  running->suspend();
  __builtin_unreachable();
}

// Its exit would have flushed its streams, whose buffers may be about to vanish with its stack.
// It would have closed its descriptors too, and the process may yet live for long.
void Server::give_way_to_leaver() {
  signals::leave_runtime();
  streams::flush_own(*running);
  signals::enter_runtime();
  streams::detach_own(*running);
  while (const Holding* holding = running->holdings.front()) holdings::close(holding->fd);
  finish();
}

void Server::drain() {
  Connection& self = *running;
  stage.give_whole_stack();
  const bool is_oldest = connections.front() == &self;
  if (leaver_ && !is_oldest && (self.id == 0 || leaver_->id < self.id)) give_way_to_leaver();
  if (Connection* younger = std::exchange(leaver_, &self)) younger->wake(Wake::kEvent, &loop);
  const Deadline grace = Deadline::after(kGrace);
  while (connections.front() != &self || (connections.back() != &self && grace.remaining() != 0)) {
    self.interrupted = false;
    self.arm();
    self.park(WaitReason::kCondition, 0, connections.front() == &self ? grace : Deadline{});
    if (leaver_ != &self) give_way_to_leaver();
  }
  if (self.id != 0) ++status.coroutines_finished;
  drop_all_but(self);
  stop();
}

void Server::drop_younger_and_stop() {
  drop_all_but(*connections.front());
  stop();
}

// They get a reset, as they would have in the listener's queue, so that half an answer cannot pass for all.
void Server::drop_all_but(const Connection& spared) {
  streams::detach_others(running == &spared ? running : nullptr, &spared);
  connections.visit([&](Connection& connection) {
    if (&connection == &spared) return true;
    const linger reset = {1, 0};
    if (holdings::may_wait_for(connection, connection.accepted))
      raw::call(SYS_setsockopt, connection.accepted, SOL_SOCKET, SO_LINGER, &reset, sizeof reset);
    holdings::close_all(connection);
    return true;
  });
}

// Its memory stays: frames of the runtime's may lie beneath a signal handler that gets here.
void Server::stop() {
  route_calls_to(nullptr);
  const SignalSet mask = threads::set_kernel_mask(threads::kAllSignals);
  server = nullptr;
  connections = {};
  signals::unwrap_handlers();
  acceptor.close();
  environment.~Environment();
  threads::set_kernel_mask(mask);
}

}  // namespace coshim::overlap
