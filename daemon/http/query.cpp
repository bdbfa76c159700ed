#include "daemon/http/query.hpp"

#include <fmt/core.h>

#include <charconv>
#include <cmath>

#include "dechirp/error.hpp"

namespace dechirp::http {
namespace {

/// Above any index or frequency, and far from overflow in whatever is computed from it.
constexpr double kLargestQueryNumber = 1e16;

}  // namespace

std::optional<std::string_view> Query::find(std::string_view key) const {
  const std::size_t place = std::min(target_.find(fmt::format("?{}=", key)), target_.find(fmt::format("&{}=", key)));
  if (place == std::string_view::npos) return std::nullopt;
  const std::string_view rest = target_.substr(place + key.size() + 2);
  return rest.substr(0, rest.find('&'));
}

std::vector<double> Query::numbers(std::string_view key) const {
  if (!find(key)) return {};
  const std::string_view text = this->text(key);
  const char* const end = text.data() + text.size();
  std::vector<double> values;
  for (const char* next = text.data();;) {
    const auto [stop, error] = std::from_chars(next, end, values.emplace_back());
    if (error != std::errc() || (stop != end && *stop != ',') || !(std::abs(values.back()) <= kLargestQueryNumber)) {
      throw InputError(fmt::format("{} takes only numbers, of at most {}.", key, kLargestQueryNumber));
    }
    if (stop == end) return values;
    next = stop + 1;
  }
}

double Query::number(std::string_view key, std::optional<double> fallback) const {
  const std::vector<double> values = numbers(key);
  if (values.empty() && fallback) return *fallback;
  if (values.size() != 1) throw InputError(fmt::format("Give one number as {}.", key));
  return values.front();
}

std::int64_t Query::whole(std::string_view key, std::int64_t least, std::int64_t most,
                          std::optional<double> fallback) const {
  const double value = number(key, fallback);
  const std::int64_t rounded = std::llround(value);
  if (value != std::round(value) || rounded < least || rounded > most) {
    throw InputError(fmt::format("{} must be a whole number from {} to {}.", key, least, most));
  }
  return rounded;
}

}  // namespace dechirp::http
