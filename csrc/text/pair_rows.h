// The rows of CT and BPSEQ files: a number, a base, and further numbers up to the partner's.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace rfold::text {

struct PairRow {
  std::int32_t number, partner;
  std::string_view base;
};

// Reads one line of UTF-8. Whatever follows the partner and a gap is passed over.
class PairRowReader {
 public:
  explicit PairRowReader(std::string_view line) : rest_(line) {}

  std::optional<PairRow> read(int partner_column) {
    PairRow row{};
    skip_gap();
    if (!take_number(row.number) || !skip_gap() || (row.base = take_symbol()).empty()) return {};
    for (int column = 2; column <= partner_column; ++column) {
      if (!skip_gap() || !take_number(row.partner)) return {};
    }
    if (!rest_.empty() && !skip_gap()) return {};
    return row;
  }

 private:
  static bool is_digit(char symbol) { return '0' <= symbol && symbol <= '9'; }

  bool skip_gap() {
    const std::size_t before = rest_.size();
    while (!rest_.empty()) {
      if (rest_[0] == ' ' || rest_[0] == '\t') {
        rest_.remove_prefix(1);
      } else if (rest_[0] == kNoBreakSpace[0] && rest_.starts_with(kNoBreakSpace)) {
        rest_.remove_prefix(kNoBreakSpace.size());
      } else {
        break;
      }
    }
    return rest_.size() < before;
  }

  bool take_number(std::int32_t& number) {
    std::size_t digits = 0;
    for (number = 0; digits < 9 && digits < rest_.size() && is_digit(rest_[digits]); ++digits) {
      number = 10 * number + (rest_[digits] - '0');
    }
    rest_.remove_prefix(digits);
    return digits > 0;
  }

  // Any one character but a digit, so that a wrong base is reported as such.
  std::string_view take_symbol() {
    if (rest_.empty() || is_digit(rest_[0])) return {};
    std::size_t bytes = 1;
    while (bytes < rest_.size() && (rest_[bytes] & 0xC0) == 0x80) ++bytes;
    const std::string_view symbol = rest_.substr(0, bytes);
    rest_.remove_prefix(bytes);
    return symbol;
  }

  static constexpr std::string_view kNoBreakSpace = "\xC2\xA0";
  std::string_view rest_;
};

}  // namespace rfold::text
