#include "shim/x86_64/analysis/value.h"

#include <numeric>

namespace coshim::analysis {
namespace {

uint16_t common_stride(uint64_t a, uint64_t b, int64_t one_start, int64_t other_start) {
  const uint64_t apart =
      static_cast<uint64_t>(std::max(one_start, other_start)) - std::min(one_start, other_start);
  const uint64_t stride = std::gcd(std::gcd(a, b), apart);
  return stride > UINT16_MAX ? 1 : stride;
}

// Moves the lowest offset into the bases, so that pointers to different objects keep exact offsets.
Value rebased(Value value) {
  if (value.first == 0 || value.first <= -kFar || value.first >= kFar) return value;
  Vector<uintptr_t> bases;
  for (const uintptr_t base : value.bases()) bases.push_back(base + value.first);
  value.targets = Universe::current().intern(std::move(bases));
  if (value.last < kFar) value.last -= value.first;
  value.first = 0;
  return value;
}

void join_pointers(Value& result, Value a, Value b) {
  result.targets = a.targets;
  if (a.targets != b.targets) {
    if (!std::ranges::includes(a.bases(), b.bases()) && !std::ranges::includes(b.bases(), a.bases())) {
      a = rebased(a);
      b = rebased(b);
    }
    Vector<uintptr_t> bases;
    std::ranges::set_union(a.bases(), b.bases(), std::back_inserter(bases));
    result.targets = Universe::current().intern(std::move(bases));
  }
  result.first = std::min(a.first, b.first);
  result.last = std::max(a.last, b.last);
  result.stride = common_stride(a.stride, b.stride, a.first, b.first);
}

// The nearest of a few likely bounds at or beyond `reached`, in the direction of `step`.
int64_t next_bound(int64_t reached, int64_t step, std::optional<int64_t> likely, int64_t limit) {
  if (!likely || *likely <= -kFar || *likely >= kFar) return limit;
  for (const int64_t bound : {*likely - step, *likely}) {
    if (step > 0 ? bound >= reached && bound < limit : bound <= reached && bound > limit) return bound;
  }
  return limit;
}

}  // namespace

Value Value::pointer(uintptr_t base) { return {.targets = Universe::current().intern_one(base)}; }

Value Value::opaque() { return join(data(), pointer(kOpaque)); }

Value Value::of(uint64_t bits, int width) {
  const int64_t n = sign_extend(bits, width);
  if (width < 4 || !Universe::current().is_address(n)) return number(n, width);
  Value value = pointer(n);
  value.width = width;
  return value;
}

bool Value::may_point_to(uintptr_t region) const {
  return std::ranges::any_of(bases(), [&](uintptr_t base) { return region_of(base) == region; });
}

Value Value::onwards() const {
  Value value = pointer_part();
  if (targets == 0) return value;
  value.last = kFar;
  value.stride = 1;
  return value;
}

Value Value::resized(int new_width) const {
  if (new_width == width || is_nothing()) return *this;
  if (new_width > width && has(kDirtyAbove)) {
    Value unknown = data(new_width).with(traits & ~kDirtyAbove);
    unknown.origins = origins;
    return unknown;
  }
  Value value = *this;
  value.width = new_width;
  value.traits &= ~kDirtyAbove;
  const auto become = [&](int64_t new_lo, int64_t new_hi) {
    value.lo = new_lo;
    value.hi = new_hi;
    value.id = 0;
    if (value.targets == 0) value.stride = new_lo != new_hi;
    return value;
  };
  if (targets != 0 && new_width < 4) {
    value.targets = value.first = value.last = 0;
    const auto bits = exact();
    return bits ? become(sign_extend(*bits, new_width), sign_extend(*bits, new_width))
                : become(min_of(new_width), max_of(new_width));
  }
  if (!has_number()) return value;
  if (new_width > width) {
    const int64_t wrap = int64_t{1} << 8 * width;
    if (lo >= 0) return value;
    hi < 0 ? become(lo + wrap, hi + wrap) : become(0, wrap - 1);
    if (width != 4 || targets != 0 || has(kZeroExtended)) return value;
    value.id = id;
    return value.with(kZeroExtended);
  }
  if (lo >= min_of(new_width) && hi <= max_of(new_width)) return value;
  // A counter with no known bound is taken not to overflow.
  if (new_width == 4 && hi == max_of(8) && lo >= min_of(4) && lo <= max_of(4) && !has(kFromData)) {
    return become(lo, max_of(4));
  }
  const int64_t new_lo = sign_extend(lo, new_width);
  const int64_t new_hi = sign_extend(hi, new_width);
  const bool in_one_piece = static_cast<uint64_t>(hi) - lo == static_cast<uint64_t>(new_hi - new_lo);
  return in_one_piece && new_lo <= new_hi ? become(new_lo, new_hi)
                                          : become(min_of(new_width), max_of(new_width));
}

Value Value::sign_extended(int new_width) const {
  Value value = *this;
  value.width = new_width;
  value.traits &= ~kDirtyAbove;
  return value;
}

Value join(const Value& left, const Value& right) {
  if (left == right || right.is_nothing()) return left;
  if (left.is_nothing()) return right;
  Value a = left;
  Value b = right;
  if (a.width != b.width) {
    // A number that fits says the same at either width. Otherwise only the wider one can hold both.
    const Value& wide = a.width > b.width ? a : b;
    const int narrow = std::min(a.width, b.width);
    const bool fits = wide.targets == 0 ? wide.lo >= 0 && wide.hi <= max_of(narrow)
                                        : narrow == 4 && wide.may_point_to(kOwnDescriptor);
    const int width = fits ? narrow : wide.width;
    a = a.resized(width);
    b = b.resized(width);
  }
  Value result = a.targets != 0 ? a : b;
  if (a.targets != 0 && b.targets != 0) join_pointers(result, a, b);
  if (result.targets == 0) result.stride = common_stride(a.stride, b.stride, a.lo, b.lo);
  const Value& numbered = a.has_number() ? a : b;
  const Value& other = b.has_number() ? b : a;
  result.lo = std::min(numbered.lo, other.lo);
  result.hi = std::max(numbered.hi, other.hi);
  result.id = a.id == b.id && a.has(Value::kZeroExtended) == b.has(Value::kZeroExtended) ? a.id : 0;
  result.origins = a.origins | b.origins;
  result.traits = a.traits | b.traits;
  return result;
}

Value widen(const Value& old, const Value& next, std::optional<int64_t> likely_bound) {
  Value value = join(old, next);
  const int64_t step = std::max<int64_t>(value.stride, 1);
  if (old.has_number() && value.width == old.width) {
    if (value.hi > old.hi) value.hi = next_bound(value.hi, step, likely_bound, max_of(value.width));
    if (value.lo < old.lo) {
      value.lo = value.lo >= 0 ? value.lo % step : value.lo == -1 ? -1 : min_of(value.width);
      if (value.targets == 0 && value.lo < -1) value.stride = 1;
    }
  }
  if (old.targets != 0 && old.targets == value.targets) {
    if (likely_bound) likely_bound = static_cast<uint64_t>(*likely_bound) - value.bases()[0];
    if (value.last > old.last) value.last = next_bound(value.last, step, likely_bound, kFar);
    if (value.first < old.first) {
      value.first = -kFar;
      value.stride = 1;
    }
  }
  return value;
}

Value scramble(const Value& a, const Value& b, int width) {
  Value value = Value::data(width).with((a.traits | b.traits) &
                                        ~(Value::kDirtyAbove | Value::kUnsure | Value::kOfResults));
  if (width >= 4) value = join(value, join(a.pointer_part(), b.pointer_part()).sign_extended(width));
  value.origins = a.origins | b.origins;
  return value;
}

Universe::Universe(Image& image, uintptr_t stack_pointer) : image_(image), sets_(1) {
  constexpr uintptr_t kDeepest = 64 << 20;
  new_stack_ = {stack_pointer - std::min(stack_pointer, kDeepest), stack_pointer};
  current_ = this;
}

uint16_t Universe::intern(Vector<uintptr_t> bases) {
  constexpr size_t kLargestSet = 1024;
  if (const auto found = numbers_.find(bases); found != numbers_.end()) return found->second;
  if (sets_.size() > UINT16_MAX || bases.size() > kLargestSet) {
    overflowed_ = true;
    return 1;
  }
  sets_.push_back(bases);
  return numbers_[std::move(bases)] = sets_.size() - 1;
}

uint16_t Universe::intern_one(uintptr_t base) {
  auto& recent = recent_[base % recent_.size()];
  if (recent.first != base || recent.second == 0) recent = {base, intern({base})};
  return recent.second;
}

bool Universe::is_address(uintptr_t bits) const {
  constexpr uintptr_t kLowestMapping = 1 << 16;
  if (bits >= kMadeUp) return bits < region(1 << 16);
  return bits >= kLowestMapping && (is_new_stack(bits) || image_.mapping_at(bits) != nullptr);
}

}  // namespace coshim::analysis
