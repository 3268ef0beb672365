// Columns of numbers as lines of text, by a template like printf's.
#pragma once

#include <cstring>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "text/numbers.h"

namespace rfold::text {

struct Column {
  enum Type { kByte, kInt32, kInt64, kFloat, kDouble } type;
  const char* data;
  std::ptrdiff_t stride;

  std::int64_t whole(std::ptrdiff_t row) const {
    if (type == kByte) return load<std::uint8_t>(row);
    return type == kInt32 ? load<std::int32_t>(row) : load<std::int64_t>(row);
  }
  double real(std::ptrdiff_t row) const {
    return type == kFloat ? load<float>(row) : type == kDouble ? load<double>(row) : whole(row);
  }
  template <class T>
  T load(std::ptrdiff_t row) const {
    T value;
    std::memcpy(&value, data + row * stride, sizeof value);
    return value;
  }
};

// Some text as it is, and then a column's value, unless `kind` is '%' or the template ends.
struct Field {
  std::string_view before;
  char kind = 0;
  int digits = 0;
  Column column{};

  char* write(char* out, std::ptrdiff_t row) const {
    for (const char symbol : before) *out++ = symbol;
    if (kind == 0) return out;
    if (kind == 'd') return write_integer(out, column.whole(row), digits);
    if (kind == 'c' || kind == '%') {
      *out = kind == '%' ? '%' : static_cast<char>(column.whole(row));
      return out + 1;
    }
    const double value = column.real(row);
    if (std::isnan(value)) return std::copy_n("NA", 2, out);
    return kind == 'f' ? write_fixed(out, value, digits) : write_significant(out, value, digits);
  }
};

// Knows %d, %5d, %c, %.3f, %.5g and %%, with any one digit.
inline std::vector<Field> parse_template(std::string_view text, std::span<const Column> columns) {
  std::vector<Field> fields;
  fields.reserve(columns.size() + 1);
  for (std::size_t mark; (mark = text.find('%')) != text.npos;) {
    Field& field = fields.emplace_back(Field{text.substr(0, mark)});
    text.remove_prefix(mark + 1);
    if (text.starts_with('.')) text.remove_prefix(1);
    if (!text.empty() && '0' < text[0] && text[0] <= '0' + kMostDigits) {
      field.digits = text[0] - '0';
      text.remove_prefix(1);
    }
    if (text.empty()) throw std::invalid_argument("the template ends within a field");
    field.kind = text[0];
    text.remove_prefix(1);
    if (field.kind == '%') continue;
    if (columns.empty()) throw std::invalid_argument("the template has too many fields");
    field.column = columns.front();
    columns = columns.subspan(1);
    const bool is_whole = field.kind == 'd' || field.kind == 'c';
    const bool is_real = (field.kind == 'f' || field.kind == 'g') && field.digits > 0;
    if (is_whole ? field.column.type >= Column::kFloat : !is_real) {
      throw std::invalid_argument("a field does not suit its column");
    }
  }
  if (!columns.empty()) throw std::invalid_argument("the template has too few fields");
  fields.push_back({text});
  return fields;
}

inline std::string write_rows(std::span<const Field> fields, std::ptrdiff_t rows) {
  std::size_t literal = 0;
  for (const Field& field : fields) literal += field.before.size();
  const std::size_t longest = literal + fields.size() * kLongestNumber;
  std::string text(longest + rows * (literal + 6 * fields.size()), '\0');
  std::size_t used = 0;
  for (std::ptrdiff_t row = 0; row < rows; ++row) {
    if (text.size() - used < longest) text.resize(2 * text.size());
    char* out = text.data() + used;
    for (const Field& field : fields) out = field.write(out, row);
    used = out - text.data();
  }
  text.resize(used);
  return text;
}

}  // namespace rfold::text
