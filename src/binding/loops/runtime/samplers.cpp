// The table of draws. A `Generator`'s samplers are NumPy's own, which its module exports. A `RandomState`'s are frozen by
// NumPy's policy on streams and are not exported, so those that differ are here.
#include <algorithm>
#include <bit>
#include <cmath>

#include "binding/loops/runtime/streams.h"
#include "runtime/system.h"

namespace omnum::binding::loops {
namespace {

double uniform(Stream* stream, double low, double high) { return low + (high - low) * draw_unit(stream); }

// Marsaglia's polar method.
double legacy_standard_normal(Stream* stream) {
  if (std::exchange(stream->spare->is_there, 0) != 0) return std::exchange(stream->spare->value, 0);
  while (true) {
    const double x = 2 * draw_unit(stream) - 1;
    const double y = 2 * draw_unit(stream) - 1;
    const double squared = x * x + y * y;
    if (squared >= 1 || squared == 0) continue;
    const double scale = std::sqrt(-2 * std::log(squared) / squared);
    *stream->spare = {1, scale * x};
    return scale * y;
  }
}

double legacy_normal(Stream* stream, double mean, double scale) {
  return mean + scale * legacy_standard_normal(stream);
}
double legacy_lognormal(Stream* stream, double mean, double scale) {
  return std::exp(legacy_normal(stream, mean, scale));
}
double legacy_standard_exponential(Stream* stream) { return -std::log(1 - draw_unit(stream)); }
double legacy_exponential(Stream* stream, double scale) {
  return scale * legacy_standard_exponential(stream);
}

// By rejection: Marsaglia and Tsang's for a shape over 1, and from a mixture of a power and an exponential below.
double legacy_standard_gamma(Stream* stream, double shape) {
  if (shape == 1) return legacy_standard_exponential(stream);
  while (shape < 1) {
    const double u = draw_unit(stream);
    const double bound = legacy_standard_exponential(stream);
    const bool is_near = u <= 1 - shape;
    const double shift = is_near ? 0 : -std::log((1 - u) / shape);
    const double x = std::pow(is_near ? u : 1 - shape + shape * shift, 1 / shape);
    if (x <= bound + shift) return x;
  }
  const double d = shape - 1.0 / 3;
  const double c = 1 / std::sqrt(9 * d);
  while (true) {
    const double x = legacy_standard_normal(stream);
    const double root = 1 + c * x;
    if (root <= 0) continue;
    const double v = root * root * root;
    const double u = draw_unit(stream);
    if (u < 1 - 0.0331 * (x * x) * (x * x) || std::log(u) < 0.5 * x * x + d * (1 - v + std::log(v)))
      return d * v;
  }
}

double legacy_gamma(Stream* stream, double shape, double scale) {
  return scale * legacy_standard_gamma(stream, shape);
}
double legacy_chisquare(Stream* stream, double freedom) {
  return 2 * legacy_standard_gamma(stream, freedom / 2);
}

// NumPy's takes a place for what it has worked out from its parameters, which starts as zeros.
Word (*numpys_binomial)(Stream*, double, Word, void*) = nullptr;
Word binomial(Stream* stream, double trials, double share) {
  static std::array<Word, 32> worked_out{};
  return numpys_binomial(stream, share, static_cast<Word>(trials), worked_out.data());
}

template <class Function> const void* ours(Function* function) {
  return reinterpret_cast<const void*>(function);
}

std::vector<Draw> make_draws(void* library) {
  using enum Draw::Domain;
  const Draw::Parameter location{"loc", Finite, 0};
  const Draw::Parameter scale{"scale", Positive, 1};
  const std::vector<Draw::Parameter> of_logarithm{{"mean", Finite, 0}, {"sigma", Positive, 1}};
  std::vector<Draw> all{
      {Api::Python, "random", ours(draw_unit)},
      {Api::Python, "getrandbits", nullptr},
      {Api::Legacy, "random_sample", ours(draw_unit)},
      {Api::Legacy, "rand", ours(draw_unit)},
      {Api::Legacy, "randn", ours(legacy_standard_normal)},
      {Api::Legacy, "standard_normal", ours(legacy_standard_normal)},
      {Api::Legacy, "normal", ours(legacy_normal), {location, scale}},
      {Api::Legacy, "lognormal", ours(legacy_lognormal), of_logarithm},
      {Api::Legacy, "standard_exponential", ours(legacy_standard_exponential)},
      {Api::Legacy, "exponential", ours(legacy_exponential), {scale}},
      {Api::Legacy, "standard_gamma", ours(legacy_standard_gamma), {{"shape", Positive}}},
      {Api::Legacy, "gamma", ours(legacy_gamma), {{"shape", Positive}, scale}},
      {Api::Legacy, "chisquare", ours(legacy_chisquare), {{"df", Positive}}},
      {Api::Legacy, "randint", nullptr},
      {Api::Generator, "integers", nullptr},
  };
  for (const Api api : {Api::Legacy, Api::Generator}) {
    all.push_back({api, "random", ours(draw_unit)});
    all.push_back({api, "uniform", ours(uniform), {{"low", Finite, 0}, {"high", Finite, 1}}});
    all.push_back({api, "choice", nullptr});
  }
  if (library == nullptr) return all;
  const auto borrow = [&](Api api, const char* name, std::vector<Draw::Parameter> parameters,
                          bool gives_integer = false) {
    if (const void* const sampler = system::find_symbol(library, (std::string("random_") + name).c_str()))
      all.push_back({api, name, sampler, std::move(parameters), gives_integer});
  };
  for (const Api api : {Api::Legacy, Api::Generator}) {
    borrow(api, "poisson", {{"lam", Rate, 1}}, true);
    for (const char* name : {"laplace", "gumbel", "logistic"}) borrow(api, name, {location, scale});
  }
  for (const char* name : {"standard_normal", "standard_exponential", "standard_cauchy"})
    borrow(Api::Generator, name, {});
  for (const char* name : {"exponential", "rayleigh"}) borrow(Api::Generator, name, {scale});
  for (const char* name : {"pareto", "weibull", "power"}) borrow(Api::Generator, name, {{"a", Positive}});
  for (const char* name : {"chisquare", "standard_t"}) borrow(Api::Generator, name, {{"df", Positive}});
  borrow(Api::Generator, "normal", {location, scale});
  borrow(Api::Generator, "lognormal", of_logarithm);
  borrow(Api::Generator, "standard_gamma", {{"shape", Positive}});
  borrow(Api::Generator, "gamma", {{"shape", Positive}, scale});
  borrow(Api::Generator, "beta", {{"a", Positive}, {"b", Positive}});
  borrow(Api::Generator, "vonmises", {{"mu", Finite}, {"kappa", Positive}});
  borrow(Api::Generator, "geometric", {{"p", Fraction}}, true);
  numpys_binomial =
      reinterpret_cast<decltype(numpys_binomial)>(system::find_symbol(library, "random_binomial"));
  if (numpys_binomial != nullptr)
    all.push_back({Api::Generator, "binomial", ours(binomial), {{"n", Count}, {"p", Share}}, true});
  // The first in the table is found, so these serve where there is no sampler above.
  const auto by_method = [&](std::initializer_list<const char*> names, std::size_t parameters,
                             bool gives_integer = false) {
    for (const char* const name : names) {
      for (const Api api : {Api::Legacy, Api::Generator})
        all.push_back({api, name, nullptr, std::vector<Draw::Parameter>(parameters), gives_integer});
    }
  };
  by_method({"standard_cauchy"}, 0);
  by_method({"chisquare", "pareto", "power", "rayleigh", "standard_gamma", "standard_t", "weibull"}, 1);
  by_method({"beta", "f", "gamma", "noncentral_chisquare", "vonmises", "wald"}, 2);
  by_method({"noncentral_f", "triangular"}, 3);
  by_method({"geometric", "logseries", "zipf"}, 1, true);
  by_method({"binomial", "negative_binomial"}, 2, true);
  by_method({"hypergeometric"}, 3, true);
  return all;
}

std::vector<Draw>& table() {
  static auto* const all = new std::vector(make_draws(nullptr));
  return *all;
}

}  // namespace

std::span<const Draw> draws() { return table(); }

void borrow_samplers(const char* library) {
  table() = make_draws(system::loaded_library(system::path_of(library)));
}

double draw_unit(Stream* stream) noexcept { return stream->bits.next_double(stream->bits.state); }

Word draw_integer(Stream* stream, Word most, Word is_legacy) noexcept {
  if (most == 0) return 0;
  const auto next = [&] { return stream->bits.next_uint32(stream->bits.state); };
  const auto count = static_cast<std::uint32_t>(most + 1);
  if (is_legacy != 0) {
    const std::uint32_t mask = UINT32_MAX >> std::countl_zero(count - 1);
    while (true) {
      if (const std::uint32_t candidate = next() & mask; candidate < count) return candidate;
    }
  }
  // Lemire's method.
  while (true) {
    const std::uint64_t scaled = std::uint64_t{next()} * count;
    const auto low = static_cast<std::uint32_t>(scaled);
    if (low >= count || low >= -count % count) return static_cast<Word>(scaled >> 32U);
  }
}

Word draw_bits(Stream* stream, Word count) noexcept {
  Word bits = 0;
  for (Word done = 0; done < count; done += 32)
    bits |= Word{stream->bits.next_uint32(stream->bits.state) >> std::max<Word>(done + 32 - count, 0)}
            << done;
  return bits;
}

}  // namespace omnum::binding::loops
