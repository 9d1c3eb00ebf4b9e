// Runs lambdas as the library's coroutines.
#pragma once

#include <co_routine.h>
#include <gtest/gtest.h>

#include <deque>
#include <functional>
#include <string>

class Library : public testing::Test {
 protected:
  using Body = std::function<void()>;

  stCoRoutine_t* create(Body body) {
    stCoRoutine_t* co = nullptr;
    EXPECT_EQ(co_create(&co, &attributes, call, &bodies_.emplace_back(std::move(body))), 0);
    return co;
  }
  // A detached one, with its hooks on.
  void spawn(const Body& body) {
    EXPECT_EQ(co_spawn(nullptr, &attributes, call, &bodies_.emplace_back(hooked(body))), 0);
  }
  // One that has run until it first waits, with its hooks on.
  stCoRoutine_t* start(const Body& body) {
    stCoRoutine_t* co = create(hooked(body));
    co_resume(co);
    return co;
  }
  void TearDown() override { EXPECT_EQ(co_free_sharestack(attributes.share_stack), 0); }

  stCoRoutineAttr_t attributes;
  std::string trace;

 private:
  static Body hooked(const Body& body) {
    return [body] {
      co_enable_hook_sys();
      body();
    };
  }
  static void* call(void* body) {
    (*static_cast<Body*>(body))();
    return body;
  }

  std::deque<Body> bodies_;
};

// Each of these runs on private stacks, and again with every coroutine on one shared stack.
class AnyStack : public Library, public testing::WithParamInterface<bool> {
 protected:
  void SetUp() override { attributes.share_stack = GetParam() ? co_alloc_sharestack(1, 0) : nullptr; }
};
