#include "formats/writers/timestamps.hpp"

#include <fmt/core.h>

#include <array>
#include <chrono>
#include <ctime>

namespace dechirp {
namespace {

constexpr std::int64_t kNsPerWholeSecond = 1'000'000'000;

std::int64_t ns_past_second(std::int64_t time_ns) {
  return (time_ns % kNsPerWholeSecond + kNsPerWholeSecond) % kNsPerWholeSecond;
}

std::tm calendar_time(std::int64_t time_ns) {
  const std::time_t seconds = time_ns / kNsPerWholeSecond - (time_ns % kNsPerWholeSecond < 0 ? 1 : 0);
  std::tm fields{};
  gmtime_r(&seconds, &fields);
  return fields;
}

}  // namespace

std::int64_t now_ns() { return std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count(); }

std::string iso_timestamp(std::int64_t time_ns) {
  const std::tm fields = calendar_time(time_ns);
  std::array<char, 32> text{};
  std::strftime(text.data(), text.size(), "%Y-%m-%dT%H:%M:%S", &fields);
  return fmt::format("{}.{:09}Z", text.data(), ns_past_second(time_ns));
}

std::string file_timestamp(std::int64_t time_ns) {
  std::string text = iso_timestamp(time_ns);
  text.resize(text.find('.'));
  std::erase_if(text, [](char letter) { return letter == '-' || letter == ':'; });
  return text + 'Z';
}

}  // namespace dechirp
