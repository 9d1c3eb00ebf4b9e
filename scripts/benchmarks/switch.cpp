// What a switch costs. Each iteration is one resume and one yield; the "switch" column is half of that.
#include <benchmark/benchmark.h>
#include <co_routine.h>

#include <boost/context/fiber.hpp>
#include <memory>

#include "core/environment.h"
#include "core/stack.h"

namespace {

using namespace coshim;

constexpr int kStackBytes = 128 << 10;
constexpr size_t kLiveBytes = 1024;

// Two coroutines take turns, so that on a shared stack every resume copies one out and the other in.
template <class Resume>
void alternate(benchmark::State& state, Resume resume) {
  int which = 0;
  for ([[maybe_unused]] auto iteration : state) resume(which ^= 1);
  using benchmark::Counter;
  state.counters["switch"] = Counter(2, Counter::kIsIterationInvariantRate | Counter::kInvert);
}

template <class Yield>
[[noreturn]] void keep_yielding(Yield yield) {
  char live[kLiveBytes] = {};
  benchmark::DoNotOptimize(live);
  for (;;) yield();
}

void boost_context(benchmark::State& state) {
  using boost::context::fiber;
  const auto body = [](fiber&& caller) -> fiber {
    keep_yielding([&] { caller = std::move(caller).resume(); });
  };
  fiber fibers[2] = {fiber(body), fiber(body)};
  alternate(state, [&](int which) { fibers[which] = std::move(fibers[which]).resume(); });
}

void core(benchmark::State& state, bool is_shared) {
  const auto body = [](void* self) { keep_yielding([self] { static_cast<Coroutine*>(self)->suspend(); }); };
  Stack stacks[2] = {Stack::map(kStackBytes), Stack::map(kStackBytes)};
  const auto shared = std::make_unique<SharedStack>(stacks[0].top);
  Environment environment;
  Coroutine coroutines[2] = {Coroutine(environment), Coroutine(environment)};
  for (const int which : {0, 1}) {
    Coroutine& each = coroutines[which];
    if (!is_shared) each.context.start_on(stacks[which].top, body, &each);
    if (is_shared && !each.context.start_on(*shared, body, &each)) return state.SkipWithError("no memory");
  }
  Context caller;
  alternate(state, [&](int which) { coroutines[which].resume(caller); });
  for (Stack& stack : stacks) stack.unmap();
}

void library(benchmark::State& state, bool is_shared) {
  const auto body = [](void*) -> void* { keep_yielding([] { co_yield_ct(); }); };
  stCoRoutineAttr_t attributes;
  if (is_shared) attributes.share_stack = co_alloc_sharestack(1, kStackBytes);
  stCoRoutine_t* coroutines[2];
  for (stCoRoutine_t*& each : coroutines) {
    if (co_create(&each, &attributes, body, nullptr) != 0) return state.SkipWithError("no memory");
  }
  alternate(state, [&](int which) { co_resume(coroutines[which]); });
  for (stCoRoutine_t* each : coroutines) co_release(each);
  co_free_sharestack(attributes.share_stack);
}

BENCHMARK(boost_context);
BENCHMARK_CAPTURE(core, private_stacks, false);
BENCHMARK_CAPTURE(library, private_stacks, false);
BENCHMARK_CAPTURE(core, shared_stack_1k, true);
BENCHMARK_CAPTURE(library, shared_stack_1k, true);

}  // namespace

BENCHMARK_MAIN();
