// Compiled without access control, so that no class needs a friend or an accessor for the inspector's sake.
#include "shim/inspect/description.h"

#include <cstddef>

#include "shim/arch/arch.h"
#include "shim/overlap/connection.h"
#include "shim/queue/helper/job.h"
#include "shim/status/status.h"
#include "shim/threads/scheduler/table.h"
#include "shim/threads/scheduler/worker.h"

namespace coshim::inspect {

using overlap::Connection;
using overlap::Connections;
using overlap::Descriptor;
using patch::Stubs;
using queue::helper::Job;
using threads::Thread;
using threads::ThreadTable;
using threads::Worker;

// NOLINTBEGIN(bugprone-sizeof-expression,bugprone-macro-parentheses): these name types and members.
#define FIELD(Type, member) \
  { offsetof(Type, member), sizeof(static_cast<Type*>(nullptr)->member) }
#define COUNTER_OFFSET(name) offsetof(Status, name),

constexpr uint32_t kCounterOffsets[] = {COSHIM_COUNTERS(COUNTER_OFFSET)};

static_assert(static_cast<int>(Mode::kNative) == 4 && static_cast<int>(WaitReason::kCondition) == 10);
static_assert(static_cast<int>(Wake::kWaiting) == 0);
static_assert(sizeof(Stubs::Point) == sizeof(StubPoint) &&
              offsetof(Stubs::Point, moved) == offsetof(StubPoint, moved) &&
              offsetof(Stubs::Point, resume) == offsetof(StubPoint, resume));

extern "C" constexpr Description coshim_description = {
    .format = kFormat,
    .release = COSHIM_VERSION,
    .entries = COSHIM_ENTRIES,
    .modes = "idle threads overlap queue native ",
    .wait_reasons = "none accept connect read write poll sleep futex signal child condition ",
    .counters = COSHIM_COUNTERS(COSHIM_WORD),
    .loop_counters = COSHIM_LOOP_COUNTERS(COSHIM_WORD),

    .context = {arch::kContextBytes, arch::kSavedInContext},
    .gate = {sizeof(GateFrame) + arch::kRedZone, arch::kSavedInGate},
    .trap = {0, arch::kSavedInTrap},
    .stub = {arch::kStubJump, arch::kRedZone, arch::kStubBranchBytes},

    .status = {&status},
    .table = {&threads::table},
    .connections = {&overlap::connections},
    .jobs = {&queue::helper::jobs},
    .stubs = {&patch::libc_stubs},

    .status_mode = FIELD(Status, mode),
    .status_reason = FIELD(Status, reason),
    .status_counters = {kCounterOffsets[0], std::size(kCounterOffsets) * sizeof(uint64_t)},
    .status_last_loop = FIELD(Status, last_loop),
    .status_helpers = FIELD(Status, helpers),
    .loop_before = FIELD(CountedLoop, counted_before),
    .loop_counts = FIELD(CountedLoop, counts),
    .loop_turn_began = FIELD(CountedLoop, clock_),
    .worker_kernel_id = FIELD(Worker, kernel_id),
    .worker_cpu_charged = FIELD(Worker, cpu_time_charged_),
    .table_slots = FIELD(ThreadTable, slots_),
    .table_used = FIELD(ThreadTable, used_),
    .table_process_id = FIELD(ThreadTable, process_id_),
    .table_base_id = FIELD(ThreadTable, base_),
    .task_wake = FIELD(Task, wake_),
    .task_on_cpu = FIELD(Task, on_cpu_),
    .task_wait_reason = FIELD(Task, wait_reason_),
    .task_wait_object = FIELD(Task, wait_object_),
    .task_last_ran = FIELD(Task, last_ran_),
    .task_loop = FIELD(Task, loop),
    .task_deadline = FIELD(Task, alarm_.time),
    .task_deadline_is_real_time = FIELD(Task, is_alarm_real_time_),
    .task_stack_pointer = FIELD(Task, context.stack_pointer_),
    .task_shared_stack = FIELD(Task, context.shared_),
    .task_saved_frames = FIELD(Task, context.saved_),
    .task_context = FIELD(Task, context),
    .shared_top = FIELD(SharedStack, top_),
    .shared_occupant = FIELD(SharedStack, occupant_),
    .thread_whole = {0, sizeof(Thread)},
    .thread_id = FIELD(Thread, id),
    .thread_name = FIELD(Thread, name),
    .thread_id_word = FIELD(Thread, id_to_clear),
    .thread_in_runtime = FIELD(Thread, in_runtime),
    .thread_gate = FIELD(Thread, frame),
    .thread_trap = FIELD(Thread, registers),
    .thread_cpu_time = FIELD(Thread, cpu_time),
    .thread_own_worker = FIELD(Thread, bound_to),
    .thread_dedicated_for = FIELD(Thread, dedicated_for),
    .connections_first = FIELD(Connections, first_),
    .connection_whole = {0, sizeof(Connection)},
    .connection_next = FIELD(Connection, live_link.next),
    .connection_id = FIELD(Connection, id),
    .connection_client = FIELD(Connection, accepted),
    .connection_descriptors = FIELD(Connection, descriptors.first_),
    .descriptor_next = FIELD(Descriptor, link.next),
    .descriptor_fd = FIELD(Descriptor, fd),
    .job_whole = {0, sizeof(Job)},
    .job_next = FIELD(Job, all_link.next),
    .job_id = FIELD(Job, id),
    .job_state = FIELD(Job, state),
    .job_fd = FIELD(Job, socket.fd_.number_),
    .job_bytes = FIELD(Job, bytes),
    .job_since = FIELD(Job, since),
    .job_limit = FIELD(Job, limit),
    .trap_context = FIELD(Registers, context_),
    .stubs_begin = FIELD(Stubs, code_.begin),
    .stubs_end = FIELD(Stubs, code_.end),
    .stubs_points = {offsetof(Stubs, points_), sizeof(void*)},  // a span starts with its pointer
};
// NOLINTEND(bugprone-sizeof-expression,bugprone-macro-parentheses)

}  // namespace coshim::inspect
