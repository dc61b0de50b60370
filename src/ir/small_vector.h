// A vector that keeps its first few items in place. Shapes are copied on every operation.
#pragma once

#include <algorithm>
#include <cstddef>
#include <initializer_list>
#include <type_traits>

namespace omnum {

template <class T, std::size_t InPlace>
class SmallVector {
  static_assert(std::is_trivially_copyable_v<T>);

 public:
  SmallVector() {}  // NOLINT(modernize-use-equals-default): then `{}` would zero the unused items.
  explicit SmallVector(std::size_t count, T value = {}) { resize(count, value); }
  SmallVector(std::initializer_list<T> items) : SmallVector(items.begin(), items.end()) {}
  SmallVector(const T* first, const T* last) {
    for (; first != last; ++first) push_back(*first);
  }
  SmallVector(const SmallVector& other) { copy(other); }
  SmallVector(SmallVector&& other) noexcept { take(other); }
  SmallVector& operator=(const SmallVector& other) {
    if (this != &other) copy(other);
    return *this;
  }
  SmallVector& operator=(SmallVector&& other) noexcept {
    if (this != &other) {
      release();
      take(other);
    }
    return *this;
  }
  ~SmallVector() { release(); }

  std::size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  T* data() { return items_; }
  const T* data() const { return items_; }
  T* begin() { return items_; }
  T* end() { return items_ + size_; }
  const T* begin() const { return items_; }
  const T* end() const { return items_ + size_; }
  T& operator[](std::size_t i) { return items_[i]; }
  const T& operator[](std::size_t i) const { return items_[i]; }
  T& back() { return items_[size_ - 1]; }
  const T& back() const { return items_[size_ - 1]; }

  void pop_back() { --size_; }
  void push_back(T item) {
    reserve(size_ + 1);
    items_[size_++] = item;
  }
  void resize(std::size_t count, T value = {}) {
    reserve(count);
    for (std::size_t i = size_; i < count; ++i) items_[i] = value;
    size_ = static_cast<unsigned>(count);
  }
  void insert(std::size_t position, T item) {
    push_back(item);
    std::rotate(begin() + position, end() - 1, end());
  }
  void erase(std::size_t position) {
    std::rotate(begin() + position, begin() + position + 1, end());
    --size_;
  }

  friend bool operator==(const SmallVector& a, const SmallVector& b) {
    if (a.size_ != b.size_) return false;
    for (std::size_t i = 0; i < a.size_; ++i) {
      if (a[i] != b[i]) return false;
    }
    return true;
  }

 private:
  bool spilled() const { return items_ != in_place_; }
  void release() {
    if (spilled()) delete[] items_;
    items_ = in_place_;
    capacity_ = InPlace;
  }
  void reserve(std::size_t count) {
    if (count <= capacity_) return;
    T* larger = new T[2 * count];
    std::copy_n(items_, size_, larger);
    release();
    items_ = larger;
    capacity_ = static_cast<unsigned>(2 * count);
  }
  // One by one: the items were most likely just written so, and a wider load would stall on those stores.
  void copy_in_place(const SmallVector& other) {
    for (unsigned i = 0; i < InPlace && i < other.size_; ++i) items_[i] = other.in_place_[i];
  }
  void copy(const SmallVector& other) {
    reserve(other.size_);
    other.spilled() ? static_cast<void>(std::copy_n(other.items_, other.size_, items_))
                    : copy_in_place(other);
    size_ = other.size_;
  }
  void take(SmallVector& other) {
    other.spilled() ? static_cast<void>(items_ = other.items_) : copy_in_place(other);
    size_ = other.size_;
    capacity_ = other.capacity_;
    other.items_ = other.in_place_;
    other.size_ = 0;
    other.capacity_ = InPlace;
  }

  T in_place_[InPlace];
  T* items_ = in_place_;
  unsigned size_ = 0;
  unsigned capacity_ = InPlace;
};

}  // namespace omnum
