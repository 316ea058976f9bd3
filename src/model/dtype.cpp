#include "model/dtype.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>
#include <string>
#include <vector>

#include "base/error.hpp"
#include "base/text.hpp"

namespace infermeter {
namespace {

enum class Kind : std::uint8_t { real, complex, signed_integer, unsigned_integer };
/// Narrow floats differ in which of their bit patterns are not numbers.
enum class Specials : std::uint8_t { ieee, top_is_nan, minus_zero_is_nan, none };

struct Traits {
  std::string_view name;
  std::string_view alias;
  int bits;
  Kind kind;
  // Only floats narrower than 32 bits have these.
  int mantissa = 0;
  int bias = 0;
  Specials specials = Specials::ieee;
};

// The rows are in the order of DType.
constexpr std::array<Traits, 22> type_table{{
    {"fp64", "float64", 64, Kind::real},
    {"fp32", "float32", 32, Kind::real},
    {"fp16", "float16", 16, Kind::real, 10, 15},
    {"bf16", "bfloat16", 16, Kind::real, 7, 127},
    {"fp8e4m3", "float8_e4m3fn", 8, Kind::real, 3, 7, Specials::top_is_nan},
    {"fp8e4m3fnuz", "float8_e4m3fnuz", 8, Kind::real, 3, 8, Specials::minus_zero_is_nan},
    {"fp8e5m2", "float8_e5m2", 8, Kind::real, 2, 15},
    {"fp8e5m2fnuz", "float8_e5m2fnuz", 8, Kind::real, 2, 16, Specials::minus_zero_is_nan},
    {"fp4e2m1", "float4_e2m1fn", 4, Kind::real, 1, 1, Specials::none},
    {"int64", "long", 64, Kind::signed_integer},
    {"int32", "i32", 32, Kind::signed_integer},
    {"int16", "i16", 16, Kind::signed_integer},
    {"int8", "i8", 8, Kind::signed_integer},
    {"int4", "i4", 4, Kind::signed_integer},
    {"uint64", "u64", 64, Kind::unsigned_integer},
    {"uint32", "u32", 32, Kind::unsigned_integer},
    {"uint16", "u16", 16, Kind::unsigned_integer},
    {"uint8", "u8", 8, Kind::unsigned_integer},
    {"uint4", "u4", 4, Kind::unsigned_integer},
    {"bool", "boolean", 8, Kind::unsigned_integer},
    {"complex64", "cfloat", 64, Kind::complex},
    {"complex128", "cdouble", 128, Kind::complex},
}};

const Traits& traits(DType type) { return type_table.at(static_cast<std::size_t>(type)); }
int scalar_bits(const Traits& type) {
  return type.kind == Kind::complex ? type.bits / 2 : type.bits;
}
std::uint64_t ones(int bits) { return bits == 64 ? ~0ULL : (1ULL << bits) - 1; }

std::uint64_t load_bits(const std::byte* data, std::size_t index, int bits) {
  if (bits == 4) return (std::to_integer<std::uint64_t>(data[index / 2]) >> (index % 2 * 4)) & 15U;
  std::uint64_t raw = 0;
  const auto size = static_cast<std::size_t>(bits / 8);
  std::memcpy(&raw, data + (index * size), size);
  return raw;
}

void store_bits(std::byte* data, std::size_t index, int bits, std::uint64_t raw) {
  if (bits == 4) {
    const auto shift = index % 2 * 4;
    data[index / 2] &= ~static_cast<std::byte>(15U << shift);
    data[index / 2] |= static_cast<std::byte>((raw & 15U) << shift);
    return;
  }
  const auto size = static_cast<std::size_t>(bits / 8);
  std::memcpy(data + (index * size), &raw, size);
}

double decode_narrow(const Traits& type, std::uint64_t raw) {
  constexpr double nan = std::numeric_limits<double>::quiet_NaN();
  const std::uint64_t top = ones(type.bits - 1);
  const std::uint64_t size = raw & top;
  const double sign = raw > top ? -1 : 1;
  const std::uint64_t infinity = top & ~ones(type.mantissa);
  if (type.specials == Specials::ieee && size >= infinity) {
    return size == infinity ? sign * std::numeric_limits<double>::infinity() : nan;
  }
  if (type.specials == Specials::top_is_nan && size == top) return nan;
  if (type.specials == Specials::minus_zero_is_nan && raw == top + 1) return nan;
  const int exponent = static_cast<int>(size >> type.mantissa);
  const std::uint64_t digits =
      (size & ones(type.mantissa)) + (exponent > 0 ? 1ULL << type.mantissa : 0);
  return sign *
         std::ldexp(static_cast<double>(digits), std::max(exponent, 1) - type.bias - type.mantissa);
}

std::uint64_t encode_narrow(const Traits& type, double value) {
  const std::uint64_t top = ones(type.bits - 1);
  if (std::isnan(value)) return type.specials == Specials::minus_zero_is_nan ? top + 1 : top;
  std::uint64_t largest = type.specials == Specials::top_is_nan ? top - 1 : top;
  if (type.specials == Specials::ieee) largest = top & ~ones(type.mantissa);
  const double magnitude = std::min(std::abs(value), 1e300);
  const int exponent = std::max(std::ilogb(std::max(magnitude, 1e-300)), 1 - type.bias);
  // The leading digit carries into the exponent field, which also covers rounding up to 2.0.
  const auto digits =
      static_cast<std::uint64_t>(std::nearbyint(std::ldexp(magnitude, type.mantissa - exponent)));
  const auto field = static_cast<std::uint64_t>(exponent + type.bias - 1);
  const std::uint64_t size = std::min((field << type.mantissa) + digits, largest);
  const bool negative =
      std::signbit(value) && (size != 0 || type.specials != Specials::minus_zero_is_nan);
  return negative ? size | (top + 1) : size;
}

std::uint64_t encode_integer(const Traits& type, double value) {
  if (std::isnan(value)) return 0;
  const bool is_signed = type.kind == Kind::signed_integer;
  const int digits = is_signed ? type.bits - 1 : type.bits;
  const double end = std::ldexp(1.0, digits);
  value = std::max(std::nearbyint(value), is_signed ? -end : 0.0);
  if (value >= end) return ones(digits);
  return is_signed ? static_cast<std::uint64_t>(static_cast<std::int64_t>(value))
                   : static_cast<std::uint64_t>(value);
}

}  // namespace

std::string_view name_of(DType type) { return traits(type).name; }
int bits_of(DType type) { return traits(type).bits; }
bool is_float(DType type) { return traits(type).kind <= Kind::complex; }
std::size_t scalars_of(DType type) { return traits(type).kind == Kind::complex ? 2 : 1; }

DType parse_dtype(std::string_view name) {
  const std::string typed = lower(name);
  std::vector<std::string> names;
  for (std::size_t i = 0; i < type_table.size(); ++i) {
    if (typed == type_table.at(i).name || typed == type_table.at(i).alias)
      return static_cast<DType>(i);
    names.emplace_back(type_table.at(i).name);
  }
  reject("unknown element type '{}'; {}", name, suggest(name, names));
}

double read_scalar(DType type, const std::byte* data, std::size_t index) {
  const Traits& info = traits(type);
  const int bits = scalar_bits(info);
  const std::uint64_t raw = load_bits(data, index, bits);
  if (info.kind == Kind::unsigned_integer) return static_cast<double>(raw);
  if (info.kind == Kind::signed_integer) {
    return static_cast<double>(static_cast<std::int64_t>(raw << (64 - bits)) >> (64 - bits));
  }
  if (bits == 64) return std::bit_cast<double>(raw);
  if (bits == 32) return std::bit_cast<float>(static_cast<std::uint32_t>(raw));
  return decode_narrow(info, raw);
}

void write_scalar(DType type, std::byte* data, std::size_t index, double value) {
  const Traits& info = traits(type);
  const int bits = scalar_bits(info);
  std::uint64_t raw = 0;
  if (type == DType::boolean) {
    raw = value != 0 ? 1 : 0;
  } else if (!is_float(type)) {
    raw = encode_integer(info, value);
  } else if (bits == 64) {
    raw = std::bit_cast<std::uint64_t>(value);
  } else if (bits == 32) {
    raw = std::bit_cast<std::uint32_t>(static_cast<float>(value));
  } else {
    raw = encode_narrow(info, value);
  }
  store_bits(data, index, bits, raw);
}

}  // namespace infermeter
