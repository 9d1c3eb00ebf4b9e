// Clients that wait for their own request, and then for a worker.
//
//   kHeld -> kReady   when its request is in, or when the program would stop waiting for it
//   kReady -> gone    when a worker takes it
//
// Holding a client is safe only if the program would wait for it too. So once one has been idle for a moment,
// a worker is asked for a dry run. There is one such question at a time.
#pragma once

#include "shim/queue/helper/job.h"

namespace coshim::queue::helper {

class HeldClient final : public Job {
 public:
  HeldClient(Fd client, const Message& request);
  ~HeldClient() override;

  // Makes it ready at its next turn.
  void release();
  void reset();
  void apply(const Forecast& forecast);

  const Address peer;
  Nanoseconds silent_for = 0;  // set if it is ready because the program's timeout has passed
  Link<HeldClient> queue_link;

 private:
  void run() override;
  void wait_for_request();
  Nanoseconds patience() const;
  void withdraw_question();

  const bool expects_http_;
  const bool is_put_back_;
  bool is_released_ = false;
  bool is_reset_ = false;
  bool is_overdue_ = false;
  std::optional<Forecast> forecast_;
};

namespace held {

using Queue = List<HeldClient, &HeldClient::queue_link>;
extern constinit Queue ready;
// The client that a dry run is wanted for, and whether a worker is at it.
extern constinit HeldClient* question;
extern constinit bool is_question_taken;

// While a worker has claimed a wake-up and is still taking, no other is needed.
extern constinit int claims;

// Chooses the next question if one is due, and wakes a worker if there is work.
void call_worker();
// After a dry run that took this long.
void pace_questions(Nanoseconds duration, const Forecast& forecast);
// Of those that have lately sent part of their request, if any.
HeldClient* oldest_sender();
void release_oldest();
void release_all();
// For when the listener has gone, as Linux does with its queue.
void reset_all();

}  // namespace held
}  // namespace coshim::queue::helper
