#include "shim/analysis/values/value.h"

namespace coshim::analysis {

Value Value::of_symbol(uint32_t symbol) {
  Value value;
  value.slots[value.count++] = {symbol, 1};
  return value;
}

Value Value::unset(uintptr_t location) {
  Value value(location);
  value.kind = kUnset;
  return value;
}

int32_t Value::factor_of(uint32_t symbol) const {
  const auto found = std::ranges::find(terms(), symbol, &Term::symbol);
  return found != terms().end() ? found->factor : 0;
}

Value Value::truncated(int new_width) const {
  Value value = *this;
  value.width = new_width;
  if (is_constant()) value.constant = sign_extend(constant, new_width);
  return value;
}

Value add_multiple(const Value& a, const Value& b, int64_t factor) {
  constexpr int64_t kLargestFactor = 1 << 24;
  constexpr Wide kLargestConstant = Wide{1} << 90;
  Value sum = a.is_unset() ? a : b.is_unset() ? b : Value();
  sum.width = a.width;
  if (sum.is_unset()) return sum;
  Value too_long = sum;
  too_long.kind = Value::kTooLong;
  if (a.kind != Value::kSum || b.kind != Value::kSum || factor > kLargestFactor || factor < -kLargestFactor)
    return too_long;
  sum.constant = a.constant + b.constant * factor;
  if (sum.constant > kLargestConstant || sum.constant < -kLargestConstant) return too_long;
  for (int i = 0, j = 0; i < a.count || j < b.count;) {
    const uint32_t symbol =
        std::min(i < a.count ? a.slots[i].symbol : UINT32_MAX, j < b.count ? b.slots[j].symbol : UINT32_MAX);
    int64_t total = 0;
    if (i < a.count && a.slots[i].symbol == symbol) total += a.slots[i++].factor;
    if (j < b.count && b.slots[j].symbol == symbol) total += b.slots[j++].factor * factor;
    if (total == 0) continue;
    if (sum.count == sum.slots.size() || std::abs(total) > kLargestFactor) return too_long;
    sum.slots[sum.count++] = {symbol, static_cast<int32_t>(total)};
  }
  return sum;
}

}  // namespace coshim::analysis
