// omnum for C++17: values and operators over omnum.h. A failure throws om::Error.
#ifndef OMNUM_OMNUM_HPP
#define OMNUM_OMNUM_HPP

#include <algorithm>
#include <complex>
#include <cstdint>
#include <memory>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <vector>

#include "omnum/omnum.h"

namespace om {

using Shape = std::vector<std::int64_t>;

class Error : public std::runtime_error {
 public:
  Error(om_status status, const std::string& message) : std::runtime_error(message), status_(status) {}
  om_status status() const { return status_; }

 private:
  om_status status_;
};

template <class T> constexpr om_dtype dtype_of() {
  if constexpr (std::is_same_v<T, bool>) {
    return OM_BOOL;
  } else if constexpr (std::is_integral_v<T>) {
    return OM_INT8 + 2 * ((sizeof(T) > 1) + (sizeof(T) > 2) + (sizeof(T) > 4)) + std::is_unsigned_v<T>;
  } else if constexpr (std::is_same_v<T, float> || std::is_same_v<T, double>) {
    return sizeof(T) == 4 ? OM_FLOAT32 : OM_FLOAT64;
  } else {
    static_assert(std::is_same_v<T, std::complex<float>> || std::is_same_v<T, std::complex<double>>,
                  "omnum has no such dtype");
    return sizeof(T) == 8 ? OM_COMPLEX64 : OM_COMPLEX128;
  }
}

template <class T> class Tensor;

namespace detail {

inline void check(om_status status) {
  if (status != OM_OK) throw Error(status, om_last_error());
}

// Calls a function whose last parameter takes its result.
template <class Result, class Function, class... Arguments> Result ask(Function function,
                                                                       Arguments... arguments) {
  Result result{};
  check(function(arguments..., &result));
  return result;
}

using Array = std::shared_ptr<om_array>;

template <class Function, class... Arguments> Array make(Function function, Arguments... arguments) {
  return {ask<om_array*>(function, arguments...), om_array_release};
}

template <class T> Array operand(const Tensor<T>& tensor) { return tensor.shared(); }
template <class T> Array operand(const T& number) { return make(om_number, dtype_of<T>(), &number); }

struct Operands {
  template <class... Each> explicit Operands(const Each&... each) : owned{operand(each)...} {
    for (const Array& array : owned) handles.push_back(array.get());
  }
  std::int32_t count() const { return static_cast<std::int32_t>(handles.size()); }

  std::vector<Array> owned;
  std::vector<const om_array*> handles;
};

inline std::int32_t rank(const Shape& shape) { return static_cast<std::int32_t>(shape.size()); }

}  // namespace detail

inline void synchronize() { detail::check(om_synchronize()); }

inline std::vector<std::string> devices() {
  std::vector<std::string> names(detail::ask<std::int32_t>(om_device_count));
  for (std::size_t i = 0; i < names.size(); ++i)
    names[i] = detail::ask<const char*>(om_device_name, static_cast<std::int32_t>(i));
  return names;
}

class Event {
 public:
  explicit Event(om_event* owned) : handle_(owned, om_event_release) {}

  void synchronize() const { detail::check(om_event_synchronize(handle())); }
  // In seconds. It waits for both.
  double elapsed(const Event& end) const {
    return detail::ask<double>(om_event_elapsed, handle(), end.handle());
  }
  om_event* handle() const { return handle_.get(); }

 private:
  std::shared_ptr<om_event> handle_;
};

class Stream {
 public:
  // It has a queue on each device that it is used with.
  Stream() : handle_(detail::ask<om_stream*>(om_stream_create, nullptr), om_stream_release) {}
  explicit Stream(const std::string& device)
      : handle_(detail::ask<om_stream*>(om_stream_create, device.c_str()), om_stream_release) {}

  void synchronize() const { detail::check(om_stream_synchronize(handle())); }
  Event record() const { return Event(detail::ask<om_event*>(om_event_record, nullptr, handle())); }
  void wait(const Event& event) const { detail::check(om_stream_wait(handle(), event.handle())); }
  om_stream* handle() const { return handle_.get(); }

 private:
  std::shared_ptr<om_stream> handle_;
};

// A parameter that takes a stream, and is the device's default one if it is left out.
struct On {
  On() = default;
  On(const Stream& named) : stream(named.handle()) {}
  om_stream* stream = nullptr;
};

// Any elementwise operation, on tensors and numbers. R is the dtype that it gives.
template <class R, class... Each> Tensor<R> apply(const std::string& operation, On on, const Each&... each) {
  const detail::Operands operands(each...);
  return Tensor<R>(
      detail::make(om_apply, operation.c_str(), operands.count(), operands.handles.data(), on.stream));
}

// A copy of a Tensor shares its elements, as a view does. copy() makes new ones.
template <class T> class Tensor {
 public:
  Tensor(const std::vector<T>& elements, const Shape& shape, const std::string& device = "cpu", On on = {}) {
    const auto send = [&](const auto& stored) {
      handle_ = detail::make(om_array_from_host, device.c_str(), dtype_of<T>(), detail::rank(shape),
                             shape.data(), stored.data(), stored.size() * sizeof(T), on.stream);
    };
    if constexpr (std::is_same_v<T, bool>) {
      send(Stored(elements.begin(), elements.end()));
    } else {
      send(elements);
    }
  }
  explicit Tensor(detail::Array handle) : handle_(std::move(handle)) {
    if (detail::ask<om_dtype>(om_array_dtype, this->handle()) != dtype_of<T>())
      throw Error(OM_INVALID_TYPE, "the array has another dtype than the Tensor");
  }

  static Tensor full(const Shape& shape, T value, const std::string& device = "cpu", On on = {}) {
    return Tensor(detail::make(om_array_full, device.c_str(), dtype_of<T>(), detail::rank(shape),
                               shape.data(), detail::operand(value).get(), on.stream));
  }
  static Tensor zeros(const Shape& shape, const std::string& device = "cpu", On on = {}) {
    return full(shape, T(0), device, on);
  }
  static Tensor ones(const Shape& shape, const std::string& device = "cpu", On on = {}) {
    return full(shape, T(1), device, on);
  }
  static Tensor arange(std::int64_t count, const std::string& device = "cpu", On on = {}) {
    return Tensor(detail::make(om_array_arange, device.c_str(), dtype_of<T>(), count,
                               detail::operand(0).get(), detail::operand(1).get(), on.stream));
  }

  om_array* handle() const { return handle_.get(); }
  const detail::Array& shared() const { return handle_; }
  std::int32_t rank() const { return detail::ask<std::int32_t>(om_array_rank, handle()); }
  std::int64_t size() const { return detail::ask<std::int64_t>(om_array_size, handle()); }
  std::string device() const { return detail::ask<const char*>(om_array_device, handle()); }
  Shape shape() const {
    const auto* const extents = detail::ask<const std::int64_t*>(om_array_shape, handle());
    return {extents, extents + rank()};
  }

  // In C's order.
  std::vector<T> to_vector() const {
    Stored stored(size());
    detail::check(om_array_to_host(handle(), stored.data(), stored.size() * sizeof(T)));
    if constexpr (std::is_same_v<T, bool>) {
      return {stored.begin(), stored.end()};
    } else {
      return stored;
    }
  }
  T item() const {
    T value{};
    detail::check(om_array_to_host(handle(), &value, sizeof value));
    return value;
  }

  Tensor to(const std::string& device, On on = {}) const {
    return Tensor(detail::make(om_array_to, handle(), device.c_str(), on.stream));
  }
  template <class U> Tensor<U> astype(On on = {}) const {
    return Tensor<U>(detail::make(om_array_copy, handle(), dtype_of<U>(), on.stream));
  }
  Tensor copy(On on = {}) const { return astype<T>(on); }
  Tensor reshape(const Shape& shape, On on = {}) const {
    return Tensor(detail::make(om_array_reshape, handle(), detail::rank(shape), shape.data(), on.stream));
  }
  Tensor permute(const Shape& axes) const {
    return Tensor(detail::make(om_array_permute, handle(), detail::rank(axes), axes.data()));
  }
  Tensor transpose() const {
    Shape axes;
    for (std::int64_t axis = rank(); axis-- > 0;) axes.push_back(axis);
    return permute(axes);
  }
  Tensor slice(std::int32_t axis, std::int64_t start, std::int64_t stop, std::int64_t step = 1) const {
    return Tensor(detail::make(om_array_slice, handle(), axis, start, stop, step));
  }
  // A view, and checked.
  Tensor operator[](std::int64_t index) const {
    return Tensor(detail::make(om_array_select, handle(), 0, index));
  }
  // Writes a number or a tensor to the elements. `=` would only have the name stand for another tensor.
  template <class Source> void assign(const Source& source, On on = {}) const {
    detail::check(om_array_assign(handle(), detail::operand(source).get(), on.stream));
  }

  Tensor(const Tensor&) = default;
  Tensor(Tensor&&) noexcept = default;
  // Only for a variable, so that `a[0] = b` does not compile to nothing.
  Tensor& operator=(const Tensor&) & = default;
  Tensor& operator=(Tensor&&) & noexcept = default;
  ~Tensor() = default;

  template <class Other> Tensor add(const Other& other, On on = {}) const {
    return om::apply<T>("add", on, *this, other);
  }
  template <class Other> Tensor sub(const Other& other, On on = {}) const {
    return om::apply<T>("subtract", on, *this, other);
  }
  template <class Other> Tensor mul(const Other& other, On on = {}) const {
    return om::apply<T>("multiply", on, *this, other);
  }
  template <class Other> Tensor div(const Other& other, On on = {}) const {
    return om::apply<T>("divide", on, *this, other);
  }
  Tensor matmul(const Tensor& other, On on = {}) const {
    return Tensor(detail::make(om_matmul, handle(), other.handle(), on.stream));
  }
  Tensor relu(On on = {}) const { return om::apply<T>("relu", on, *this); }
  Tensor sigmoid(On on = {}) const { return om::apply<T>("sigmoid", on, *this); }
  Tensor scale_shift(T scale, T shift, On on = {}) const {
    return om::apply<T>("fused_mul_add", on, *this, scale, shift);
  }

  // Integers are summed in 64 bits, and their mean is a double.
  using Sum = std::conditional_t<
      std::is_integral_v<T>,
      std::conditional_t<std::is_unsigned_v<T> && !std::is_same_v<T, bool>, std::uint64_t, std::int64_t>, T>;
  Sum sum() const { return reduce<Sum>("sum"); }
  auto mean() const { return reduce<std::conditional_t<std::is_integral_v<T>, double, T>>("mean"); }
  T min() const { return reduce<T>("min"); }
  T max() const { return reduce<T>("max"); }

  Tensor operator-() const { return om::apply<T>("negative", {}, *this); }

#define OM_OPERATOR(symbol, compound, name)                                                                \
  friend Tensor operator symbol(const Tensor& a, const Tensor& b) { return om::apply<T>(name, {}, a, b); } \
  friend Tensor operator symbol(const Tensor& a, T b) { return om::apply<T>(name, {}, a, b); }             \
  friend Tensor operator symbol(T a, const Tensor& b) { return om::apply<T>(name, {}, a, b); }             \
  template <class Other> Tensor& operator compound(const Other& other) { return update(name, other); }
  OM_OPERATOR(+, +=, "add")
  OM_OPERATOR(-, -=, "subtract")
  OM_OPERATOR(*, *=, "multiply")
  OM_OPERATOR(/, /=, "divide")
#undef OM_OPERATOR

 private:
  // A vector of bool has no array, so those elements pass through bytes.
  using Stored = std::vector<std::conditional_t<std::is_same_v<T, bool>, unsigned char, T>>;

  template <class R> R reduce(const char* name) const {
    return Tensor<R>(detail::make(om_reduce, name, handle(), 0, nullptr, nullptr)).item();
  }

  template <class Other> Tensor& update(const char* name, const Other& other) {
    const detail::Operands operands(*this, other);
    detail::check(om_apply_into(name, operands.count(), operands.handles.data(), nullptr, handle()));
    return *this;
  }

  detail::Array handle_;
};

// A kernel that is written by hand: see docs/kernels.md.
class Kernel {
 public:
  explicit Kernel(const std::string& source, const std::string& name = "",
                  const std::string& language = "portable")
      : handle_(detail::ask<om_kernel*>(om_kernel_create, source.c_str(), name.c_str(), language.c_str()),
                om_kernel_release) {}

  struct Launch {
    Shape grid;
    Shape group{};
    On on{};
  };

  template <class... Each> void operator()(const Launch& launch, const Each&... each) const {
    if (!launch.group.empty() && launch.group.size() != launch.grid.size())
      throw Error(OM_INVALID_ARGUMENT, "a group has as many axes as its grid");
    const detail::Operands arguments(each...);
    detail::check(om_kernel_launch(handle_.get(), arguments.count(), arguments.handles.data(),
                                   detail::rank(launch.grid), launch.grid.data(),
                                   launch.group.empty() ? nullptr : launch.group.data(), launch.on.stream));
  }

 private:
  std::shared_ptr<om_kernel> handle_;
};

}  // namespace om

#endif  // OMNUM_OMNUM_HPP
