#include "shim/overlap/server.h"

#include <netdb.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

#include "core/memory.h"
#include "shim/overlap/calls.h"
#include "shim/overlap/descriptors.h"
#include "shim/overlap/memory.h"
#include "shim/overlap/signals.h"
#include "shim/overlap/socket_waits.h"
#include "shim/overlap/streams.h"

namespace coshim::overlap {

constinit Server* server = nullptr;
constinit Connections connections;

Server::Server(const analysis::AcceptSite& site, const analysis::Verdict& verdict)
    : acceptor(environment, site.listener),
      is_proved(verdict.outcome == analysis::Outcome::kOverlap),
      may_linger(lingers(site.listener)),
      state_(reinterpret_cast<char*>(is_proved ? verdict.stack_write_end : site.stack_end),
             reinterpret_cast<char*>(site.stack_end)),
      flag_signals_(is_proved ? verdict.flag_signals : 0) {}

long Server::open(const analysis::Verdict& verdict) {
  constexpr size_t kSchedulerStackBytes = 128 << 10;
  if (const long error = environment.open()) return error;
  stack_ = Stack::map(kSchedulerStackBytes);
  if (!stack_ || !io::DescriptorTable::start() || !descriptors::start(verdict.uses_select) ||
      !state_.remember(verdict.scratch()))
    return -ENOMEM;
  if (const long error = memory::start()) return error;
  loop.acquire_slot();
  acceptor.loop = &loop;
  return acceptor.open();
}

long Server::run(const AcceptCall& call) {
  last_errno_ = errno;
  last_h_errno_ = h_errno;
  first_flags_ = call.flags;
  loop.root.start_on(
      stack_.top, [](void* self) { static_cast<Server*>(self)->schedule(); }, this);
  state_.become_original(loop.root);
  return next_client(call);
}

long Server::accept_again(const AcceptCall& call) {
  last_errno_ = errno;
  last_h_errno_ = h_errno;
  signals::handler_frame = nullptr;
  if (running->may_have_own_mask) signals::share_mask();
  end_client(*running);
  running->accept_flags = call.flags;
  return next_client(call);
}

// With no other connection it makes the program's own call, so that signals, timeouts and errors are the
// kernel's.
long Server::next_client(const AcceptCall& call) {
  Connection& self = *running;
  while (self.accepted < 0) {
    signals::leave_runtime();  // Lets held signals through.
    signals::enter_runtime();
    const bool is_best = !spare_ || self.served >= spare_->served;
    const bool is_interrupted = self.interruption == Interruption::kFails;
    if (server && !is_interrupted && (connections.front() != &self || !is_best)) {
      step_aside(self, is_best);
      continue;
    }
    const Call own = Call::of(SYS_accept4, call.listener, call.peer, call.peer_size, call.flags);
    const long result = is_interrupted ? -EINTR : self.kernel_call(own);
    if (server && result >= 0) begin_client(self, result);
    errno = last_errno_;
    signals::leave_runtime();
    return result;
  }
  if (call.peer && call.peer_size) {
    std::memcpy(call.peer, &acceptor.peer, std::min(*call.peer_size, acceptor.peer_size));
    *call.peer_size = acceptor.peer_size;
  }
  errno = last_errno_;
  h_errno = last_h_errno_;
  signals::leave_runtime();
  return self.accepted;
}

void Server::begin_client(Connection& self, int client) {
  acceptor.introduce(client, self.accept_flags);
  descriptors::note_opened(self, client, true);
  self.accepted = client;
  self.id = ++last_id;
  ++self.served;
  has_looked_for_end_ = false;
  ++status.coroutines_started;
}

void Server::end_client(Connection& self) {
  if (std::exchange(self.id, 0) != 0) ++status.coroutines_finished;
  descriptors::release(self);
  hung_up_ -= std::exchange(self.has_hung_up, false);
  self.accepted = -1;
  self.mapped = self.children = self.open_log_lines = 0;
  self.has_live_file = false;
  log_position = streams::log_position();
  self.has_effect = self.may_have_own_mask = self.may_hold_lock = false;
  self.interruption = Interruption::kNone;
  connections.remove(self);
  connections.push_back(self);
  is_paused_ = false;
  if (exiting_ && exiting_ == connections.front()) exiting_->wake(Wake::kEvent, &loop);
}

void Server::step_aside(Connection& self, bool may_return) {
  connections.remove(self);
  self.state = may_return ? Connection::kSpare : Connection::kEnded;
  if (Connection* worse = may_return ? std::exchange(spare_, &self) : nullptr) discard(*worse);
  self.suspend();
}

void Server::discard(Connection& connection) {
  state_.remove(connection);
  destroy(&connection);
}

// Null when memory has run out.
Connection* Server::take_spare() {
  if (!state_.clear()) return nullptr;
  Connection* connection = std::exchange(spare_, nullptr);
  if (!connection) {
    connection = create<Connection>(environment);
    if (!connection) return nullptr;
    connection->accept_flags = first_flags_;
    if (!state_.copy_original(*connection)) {
      destroy(connection);
      return nullptr;
    }
  }
  state_.wipe_stack();
  connection->state = Connection::kActive;
  connections.push_back(*connection);
  return connection;
}

void Server::schedule() {
  for (;;) {
    // A connection without a client waits for the first one, or runs signal handlers.
    if (connections.empty() || signals::held != 0) {
      if (Connection* connection = take_spare()) {
        run_turn(*connection);
        continue;
      }
      if (connections.empty()) fatal("no memory is left for a connection");
    }
    if (may_admit()) acceptor.watch();
    Coroutine* next = loop.next();
    if (next == &acceptor) {
      admit();
    } else if (next) {
      resume(static_cast<Connection&>(*next));
    }
  }
}

// An error that lasts is left for the program's own accept to meet, once the others have ended.
void Server::admit() {
  acceptor.note_picked();
  if (!may_admit() || !acceptor.has_client()) return;
  // The only client may have hung up just before this one came, and the poller has yet to say so.
  if (connections.front() == connections.back() && !std::exchange(has_looked_for_end_, true)) {
    connections.front()->wake(Wake::kInterrupt, &loop);
    return;
  }
  Connection* connection = descriptors::has_room_for_client() && !memory::is_short() ? take_spare() : nullptr;
  const long client = connection ? acceptor.take_client(connection->accept_flags) : -ENOMEM;
  if (!is_proved) acceptor.stop_timer();  // Its calls may not all pass through libc.
  is_paused_ = client < 0 && client != -EINTR && client != -EAGAIN && client != -ECONNABORTED;
  if (client >= 0) begin_client(*connection, client);
  if (connection) run_turn(*connection);
}

Connection* Server::oldest() const {
  Connection* first = connections.front();
  if (first != exiting_) return first;
  Connection* next = first->live_link.next;
  while (next && !next->has_effect && !shares_listener) next = next->live_link.next;
  return next ? next : first;
}

void Server::resume(Connection& connection) {
  const bool may_run = &connection == connections.front() || !memory::is_short() || &connection == oldest() ||
                       &connection == exiting_ || connection.may_hold_lock;
  if (may_run && (state_.holder() == &connection || state_.clear())) return run_turn(connection);
  connection.state = Connection::kHeldBack;
  held_back_.push_back(connection);
  // The holder needs no copying, and may release something.
  if (Connection* holder = state_.holder(); may_run && holder) release(*holder);
}

void Server::run_turn(Connection& connection) {
  state_.switch_to(connection);
  running = &connection;
  connection.turn.renew();
  log_position = streams::log_position();
  route_calls_to(&connection);
  loop.begin_turn(connection);
  loop.enter(connection);
  memory::note_work(loop.end_turn(connection));
  Loop::release(connection);
  route_calls_to(nullptr);
  running = nullptr;
  if (connection.id != 0) {
    connection.has_effect |= streams::log_position() != log_position;
    if (connection.waitable == 0 && !std::exchange(connection.has_hung_up, true)) ++hung_up_;
  }
  const bool has_progressed = connection.state != Connection::kHeldBack;
  if (connection.state == Connection::kEnded) discard(connection);
  if (held_back_.empty()) [[likely]]
    return;
  release(*oldest());
  if (has_progressed && !held_back_.empty() && !memory::is_short())
    release(static_cast<Connection&>(*held_back_.front()));
}

void Server::release(Connection& held_back) {
  if (held_back.state != Connection::kHeldBack) return;
  held_back.state = Connection::kActive;
  held_back_.remove(held_back);
  environment.schedule(held_back, &loop);
}

bool Server::hold_back() {
  Connection& self = *running;
  self.state = Connection::kHeldBack;
  held_back_.push_back(self);
  self.suspend();
  return !std::exchange(self.may_hold_lock, false);
}

// libc may open a time zone's file, or fault on a bad argument, with one of its locks held.
bool Server::wait_for_lock(int* word) {
  const bool may_be_held_back = !held_back_.empty();
  while (auto* holder = static_cast<Connection*>(held_back_.front())) {
    holder->may_hold_lock = true;
    release(*holder);
  }
  if (has_crashed_) {
    *word = 0;
  } else if (may_be_held_back) {
    running->yield();
  }
  return has_crashed_ || may_be_held_back;
}

void Server::stop() {
  route_calls_to(nullptr);
  const SignalSet mask = set_kernel_mask(kAllSignals);
  server = nullptr;
  connections = {};
  signals::unwrap_handlers();
  acceptor.close();
  memory::stop();
  // The rest of its memory stays: frames of the runtime's may lie beneath a signal handler that gets here.
  environment.~Environment();
  set_kernel_mask(mask);
}

}  // namespace coshim::overlap
