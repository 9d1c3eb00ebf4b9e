// An intrusive list, one pointer wide, in which every operation takes constant time.
#pragma once

namespace coshim {

template <class T>
struct Link {
  T* next = nullptr;
  T* previous = nullptr;  // the first element's is the last element; null outside a list

  bool is_linked() const { return previous != nullptr; }
};

template <class T, Link<T> T::*kLink = &T::link>
class List {
 public:
  bool empty() const { return first_ == nullptr; }
  T* front() const { return first_; }
  T* back() const { return first_ ? link(first_).previous : nullptr; }
  static T* after(T& item) { return link(&item).next; }

  void push_back(T& item) {
    link(&item) = {nullptr, first_ ? back() : &item};
    (first_ ? link(back()).next : first_) = &item;
    link(first_).previous = &item;
  }

  void push_front(T& item) {
    link(&item) = {first_, first_ ? back() : &item};
    if (first_) link(first_).previous = &item;
    first_ = &item;
  }

  void remove(T& item) {
    const auto [next, previous] = link(&item);
    link(next ? next : first_).previous = previous;
    (&item == first_ ? first_ : link(previous).next) = next;
    link(&item) = {};
  }

  T* pop_front() {
    T* item = first_;
    if (item) remove(*item);
    return item;
  }

  // Visits in order until the visitor returns false. It may remove the element that it is given.
  template <class Visitor>
  void visit(Visitor visitor) {
    for (T *item = first_, *next = nullptr; item; item = next) {
      next = after(*item);
      if (!visitor(*item)) return;
    }
  }

 private:
  static Link<T>& link(T* item) { return item->*kLink; }

  T* first_ = nullptr;
};

}  // namespace coshim
