#include "ops/kernels/cpu_simd.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "ops/kernels/random_bits.hpp"

// Highway compiles this file once for each instruction set. The oldest are left to its fallback.
#define HWY_DISABLED_TARGETS (HWY_SSSE3 | HWY_SSE4)
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/kernels/cpu_simd.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace infermeter::ops::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;
using Floats = hn::ScalableTag<float>;
using Words = hn::RebindToUnsigned<Floats>;
using Vector = hn::Vec<Floats>;
constexpr std::size_t most_lanes = hn::MaxLanes(Floats());

template <class T>
HWY_INLINE Vector load(const T* from) {
  if constexpr (std::is_same_v<T, float>) {
    return hn::LoadU(Floats(), from);
  } else {
    return hn::PromoteTo(Floats(), hn::LoadU(hn::Rebind<T, Floats>(), from));
  }
}

template <class T>
HWY_INLINE void store(Vector value, T* to) {
  if constexpr (std::is_same_v<T, float>) {
    hn::StoreU(value, Floats(), to);
  } else {
    // Some versions of Highway truncate when they narrow, so round to nearest even first.
    constexpr int dropped = std::is_same_v<T, hwy::bfloat16_t> ? 16 : 13;
    auto bits = hn::BitCast(Words(), value);
    const auto odd = hn::And(hn::ShiftRight<dropped>(bits), hn::Set(Words(), 1));
    bits = hn::Add(bits, hn::Add(odd, hn::Set(Words(), (1U << (dropped - 1)) - 1)));
    value = hn::BitCast(Floats(), hn::ShiftLeft<dropped>(hn::ShiftRight<dropped>(bits)));
    const hn::Rebind<T, Floats> narrow;
    hn::StoreU(hn::DemoteTo(narrow, value), narrow, to);
  }
}

/// Loads the last `count` elements, with zeros in the other lanes.
template <class T>
HWY_INLINE Vector load_tail(const T* from, std::size_t count) {
  std::array<T, most_lanes> padded{};
  std::copy_n(from, count, padded.begin());
  return load(padded.data());
}

/// Sets out[i] = function(in[i], i). Without `reads`, `in` is not touched.
template <bool reads, class In, class Out, class Function>
HWY_INLINE void transform(const In* in, Out* out, std::size_t count, const Function& function) {
  const std::size_t lanes = hn::Lanes(Floats());
  std::size_t i = 0;
  for (; i + lanes <= count; i += lanes)
    store(function(reads ? load(in + i) : hn::Zero(Floats()), i), out + i);
  if (i == count) return;
  std::array<Out, most_lanes> padded{};
  store(function(reads ? load_tail(in + i, count - i) : hn::Zero(Floats()), i), padded.data());
  std::copy_n(padded.begin(), count - i, out + i);
}

struct Scale {
  float factor;
  HWY_INLINE Vector operator()(Vector x, std::size_t /*index*/) const {
    return hn::Mul(x, hn::Set(Floats(), factor));
  }
};

/// Computes e^-x as 2^n e^r with |r| <= ln(2)/2, to a relative error of 3e-7. Highway's own Exp
/// also handles subnormal results, which vanish here when 1 is added, and takes twice as long.
HWY_INLINE Vector exp_of_minus(Vector x) {
  const auto all = [](float value) HWY_ATTR { return hn::Set(Floats(), value); };
  x = hn::Min(hn::Max(x, all(-87)), all(87));
  // Adding 1.5 * 2^23 rounds to an integer and leaves it in the low bits.
  const Vector shifted = hn::MulAdd(x, all(-std::numbers::log2e_v<float>), all(0x1.8p23F));
  const Vector n = hn::Sub(shifted, all(0x1.8p23F));
  // ln(2) is split in two parts, of which the first multiplies exactly (Cody and Waite, 1980).
  const Vector r = hn::MulAdd(n, all(2.12194440e-4F), hn::MulSub(n, all(-0.693359375F), x));
  Vector sum = hn::MulAdd(all(1.0F / 720), r, all(1.0F / 120));
  sum = hn::MulAdd(hn::MulAdd(hn::MulAdd(sum, r, all(1.0F / 24)), r, all(1.0F / 6)), r, all(0.5F));
  sum = hn::MulAdd(hn::MulAdd(sum, r, all(1)), r, all(1));
  return hn::BitCast(Floats(), hn::Add(hn::BitCast(Words(), sum),
                                       hn::ShiftLeft<23>(hn::BitCast(Words(), shifted))));
}

/// Computes x / (1 + e^-x), or 1 / (1 + e^-x).
template <bool times_x>
struct Logistic {
  HWY_INLINE Vector operator()(Vector x, std::size_t /*index*/) const {
    const Vector one = hn::Set(Floats(), 1);
    return hn::Div(times_x ? x : one, hn::Add(one, exp_of_minus(x)));
  }
};

/// Takes the top `digits` bits of `random_bits`, as a fraction of `range`, from `low`.
struct Draw {
  std::uint32_t counter;
  int digits;
  float low;
  float range;

  HWY_INLINE Vector operator()(Vector /*unused*/, std::size_t index) const {
    auto bits = hn::Iota(Words(), counter + static_cast<std::uint32_t>(index));
    bits = hn::Mul(hn::Xor(bits, hn::ShiftRight<16>(bits)), hn::Set(Words(), first_multiplier));
    bits = hn::Mul(hn::Xor(bits, hn::ShiftRight<13>(bits)), hn::Set(Words(), second_multiplier));
    bits = hn::ShiftRightSame(hn::Xor(bits, hn::ShiftRight<16>(bits)), 32 - digits);
    const Vector whole = hn::ConvertTo(Floats(), hn::BitCast(hn::RebindToSigned<Floats>(), bits));
    return hn::MulAdd(whole, hn::Set(Floats(), range / static_cast<float>(1U << digits)),
                      hn::Set(Floats(), low));
  }
};

template <class T>
HWY_INLINE void normalize_row(const T* in, T* out, std::size_t count) {
  const std::size_t lanes = hn::Lanes(Floats());
  // There are two sums, so that one multiply-add need not wait for the last.
  Vector even = hn::Zero(Floats());
  Vector odd = even;
  std::size_t i = 0;
  for (; i + (2 * lanes) <= count; i += 2 * lanes) {
    const Vector x = load(in + i);
    const Vector y = load(in + i + lanes);
    even = hn::MulAdd(x, x, even);
    odd = hn::MulAdd(y, y, odd);
  }
  for (; i < count; i += lanes) {
    const Vector x = load_tail(in + i, std::min(lanes, count - i));
    even = hn::MulAdd(x, x, even);
  }
  const float norm = std::sqrt(hn::GetLane(hn::SumOfLanes(Floats(), hn::Add(even, odd))));
  transform<true>(in, out, count, Scale{1 / std::max(norm, normalize_epsilon)});
}

template <class T>
void process_typed(const RowJob& job, std::size_t first, std::size_t end, int digits) {
  const std::size_t dim = job.out.dim;
  const std::size_t start = first * dim;
  const std::size_t count = (end - first) * dim;
  const auto* in = static_cast<const T*>(job.in.data);
  auto* out = static_cast<T*>(job.out.data);
  switch (job.step) {
    case RowStep::operand:
      return transform<false>(in, out + start, count, Draw{counter_at(job.key, start), 24, -4, 8});
    case RowStep::uniform:
      return transform<false>(in, out + start, count,
                              Draw{counter_at(job.key, start), digits, 0, 1});
    case RowStep::silu:
      return transform<true>(in + start, out + start, count, Logistic<true>{});
    case RowStep::sigmoid:
      return transform<true>(in + start, out + start, count, Logistic<false>{});
    case RowStep::widen:
      return transform<true>(in + start, static_cast<float*>(job.out.data) + start, count,
                             Scale{1});
    case RowStep::narrow:
      return transform<true>(static_cast<const float*>(job.in.data) + start, out + start, count,
                             Scale{1});
    case RowStep::normalize:
      for (std::size_t row = first; row < end; ++row)
        normalize_row(in + (row * dim), out + (row * dim), dim);
  }
}

void process(const RowJob& job, std::size_t first, std::size_t end) {
  // With as many random bits as the type holds, no draw rounds up to 1.
  const DType type = job.step == RowStep::widen ? job.in.dtype : job.out.dtype;
  if (type == DType::fp32) return process_typed<float>(job, first, end, 24);
  if (type == DType::fp16) return process_typed<hwy::float16_t>(job, first, end, 11);
  process_typed<hwy::bfloat16_t>(job, first, end, 8);
}

}  // namespace infermeter::ops::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace infermeter::ops {

HWY_EXPORT(process);

void process_rows(const RowJob& job, std::size_t first, std::size_t end) {
  HWY_DYNAMIC_DISPATCH(process)(job, first, end);
}

}  // namespace infermeter::ops
#endif
