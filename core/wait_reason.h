// Why a coroutine is not running.
#pragma once

#include <cstdint>

namespace coshim {

enum class WaitReason : uint8_t {
  kNone,
  kAccept,
  kConnect,
  kRead,
  kWrite,
  kPoll,
  kSleep,
  kFutex,
  kSignal,
  kChild,
  kCondition,
};

}  // namespace coshim
