// Numbers as printf writes them, several times faster. Each call needs kLongestNumber bytes.
#pragma once

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <optional>

namespace rfold::text {

inline constexpr int kMostDigits = 9;
inline constexpr int kLongestNumber = 330;  // the largest double, with %.9f

inline constexpr auto kPowersOfTen = [] {
  std::array<double, 23> powers{1};
  for (std::size_t n = 1; n < powers.size(); ++n) powers[n] = 10 * powers[n - 1];
  return powers;
}();

// %*d
inline char* write_integer(char* out, std::int64_t value, int width) {
  if (value >= 0) {
    for (int digits = width - 1; digits > 0 && value < kPowersOfTen[digits]; --digits) *out++ = ' ';
    return std::to_chars(out, out + 20, value).ptr;
  }
  return out + std::snprintf(out, kLongestNumber, "%*lld", width, static_cast<long long>(value));
}

// value·10^decimals as a whole number, unless the product's own rounding could decide that.
inline std::optional<std::uint32_t> scaled(double value, int decimals) {
  const double product = value * kPowersOfTen[decimals];
  if (!(product < 1e9)) return std::nullopt;
  const auto whole = static_cast<std::uint32_t>(product);
  if (std::abs(product - whole - 0.5) < 1e-6) return std::nullopt;
  return whole + (product - whole > 0.5);
}

inline char* write_scaled(char* out, std::uint32_t digits, int decimals) {
  int length = decimals + 1;
  while (digits >= kPowersOfTen[length]) ++length;
  char* const end = out + length + (decimals > 0);
  for (char* at = end; at != out; digits /= 10) {
    *--at = static_cast<char>('0' + digits % 10);
    if (--decimals == 0) *--at = '.';
  }
  return end;
}

inline char* write_by_printf(char* out, const char* format, int precision, double value) {
  char* const end = out + std::snprintf(out, kLongestNumber, format, precision, value);
  std::replace(out, end, ',', '.');  // whatever the locale
  return end;
}

// %.*f
inline char* write_fixed(char* out, double value, int decimals) {
  const auto digits = scaled(std::abs(value), decimals);
  if (!digits) return write_by_printf(out, "%.*f", decimals, value);
  if (std::signbit(value)) *out++ = '-';
  return write_scaled(out, *digits, decimals);
}

// %.*g, which is quick for probabilities.
inline char* write_significant(char* out, double value, int precision) {
  if (value == 0 && !std::signbit(value)) return write_scaled(out, 0, 0);
  if (!(value > 1e-12 && value <= 1)) return write_by_printf(out, "%.*g", precision, value);
  int exponent = 0;
  while (value * kPowersOfTen[exponent] < 1) ++exponent;
  auto digits = scaled(value, precision - 1 + exponent);
  if (!digits) return write_by_printf(out, "%.*g", precision, value);
  if (*digits == kPowersOfTen[precision]) *digits /= 10, --exponent;
  const bool is_tiny = exponent > 4;
  int decimals = precision - 1 + (is_tiny ? 0 : exponent);
  for (; decimals > 0 && *digits % 10 == 0; --decimals) *digits /= 10;
  out = write_scaled(out, *digits, decimals);
  if (is_tiny) {
    for (const int symbol : {+'e', +'-', '0' + exponent / 10, '0' + exponent % 10}) *out++ = symbol;
  }
  return out;
}

}  // namespace rfold::text
