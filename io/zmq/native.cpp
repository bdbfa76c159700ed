#include "io/zmq/native.hpp"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>

#include "config/stream_text.hpp"
#include "dechirp/error.hpp"
#include "io/zmq/tag_header.hpp"

namespace dechirp {
namespace {

using Json = nlohmann::json;

/// The magic number, version 1, an index, and a believable count of tags.
bool has_gnuradio_header(Bytes part) {
  constexpr std::size_t kTagCountOffset = 11;
  std::uint64_t tags = 0;
  if (part.size() < kTagCountOffset + sizeof tags || !as_text(part).starts_with(kTagHeaderStart)) return false;
  std::memcpy(&tags, &part[kTagCountOffset], sizeof tags);
  return tags < 4096;
}

bool is_json_object(std::string_view text) {
  return text.size() <= kMaxHeaderBytes && text.starts_with("{\"") && text.ends_with('}') && Json::accept(text);
}

/// The header describes another stream than [input] does.
struct Mismatch : InputError {
  using InputError::InputError;
};

/// A file of spectra differs from a service in several keys at once, so the user is told them all. Empty for any other
/// header.
std::string lines_to_match(std::string_view text) {
  const auto is_shallow = [](int depth, Json::parse_event_t /*event*/, Json& /*value*/) { return depth <= 2; };
  try {
    const Json header = Json::parse(text, is_shallow);
    const Json& spectra = header.at("spectra");
    const std::optional<SampleFormat> format = parse_sample_format(header.at("format").get<std::string>());
    const auto count = [](double number) { return static_cast<std::uint32_t>(std::clamp(number, 0.0, 4e9)); };
    if (!format) return {};
    const Stream stream{
        .format = *format,
        .sample_rate_hz = header.at("sample_rate_hz"),
        .sideband = header.value("sideband", "") == "lower" ? Stream::Sideband::lower : Stream::Sideband::upper,
        .channels = count(header.value("channels", 1.0)),
        .spectra = FrequencyChannels{count(spectra.at("count")), spectra.at("first_frequency_hz"),
                                     spectra.at("step_hz"), count(spectra.value("per_coarse_channel", 0.0))}};
    return fmt::format("{}{}", kLinesToMatch, fmt::join(config::input_lines(stream), "; "));
  } catch (const Json::exception&) {
    return {};
  }
}

/// Checks each key as the parser meets it. Building no tree keeps allocations off the latency path.
class HeaderReader {
 public:
  HeaderReader(const InputSettings& input, Block& block) : input_(input), block_(block) {}

  bool null() { return value(Json()); }
  bool boolean(bool flag) { return value(flag); }
  bool number_integer(std::int64_t number) { return value(number); }
  bool number_unsigned(std::uint64_t number) { return value(number); }
  bool number_float(double number, const std::string& /*text*/) { return value(number); }
  bool string(std::string& text) { return value(text); }
  static bool binary(Json::binary_t& /*bytes*/) { return false; }
  bool start_object(std::size_t /*size*/) { return (depth_ == 0 || value(Json::object())) && descend(); }
  bool start_array(std::size_t /*size*/) { return value(Json::array()) && descend(); }
  bool end_object() { return --depth_ >= 0; }
  bool end_array() { return --depth_ >= 0; }
  bool key(std::string& name) {
    (depth_ > 1 ? inner_key_ : key_) = name;
    return true;
  }
  static bool parse_error(std::size_t position, const std::string& /*token*/, const Json::exception& /*error*/) {
    throw InputError(fmt::format("the first of two parts must be a JSON object, and is not JSON at byte {}", position));
  }

 private:
  bool descend() {
    if (++depth_ > kMaxHeaderDepth) throw InputError(fmt::format("the header nests deeper than {}", kMaxHeaderDepth));
    return true;
  }

  /// Keys that are unknown or null are ignored.
  bool value(const Json& item) {
    if (depth_ == 0) throw InputError("the header is JSON, but not an object");
    if (depth_ == 2 && key_ == "spectra" && !item.is_null()) check_spectra(item);
    if (depth_ > 1 || item.is_null()) return true;
    const std::string_view name = key_;
    if (name == "index") {
      block_.index = whole(item, 0, kMaxIndex);
    } else if (name == "time_ns") {
      block_.time_ns = whole(item, 0, std::numeric_limits<std::int64_t>::max());
    } else if (name == "center_frequency_hz") {
      block_.center_frequency_hz = number(item);
    } else if (name == "end") {
      if (!item.is_boolean()) reject(item, "it must be true or false");
      block_.end = item.get<bool>();
    } else if (name == "format") {
      const bool matches = item.is_string() && parse_sample_format(item.get_ref<const std::string&>()) == input_.format;
      if (!matches) reject(item, fmt::format("input.format is \"{}\"", input_.format.name()));
    } else if (name == "sample_rate_hz") {
      if (!is_input_rate(number(item), input_))
        reject(item, fmt::format("input.sample_rate_hz is {}", input_.sample_rate_hz));
    } else if (name == "sideband") {
      const char* const ours = input_.sideband == InputSettings::Sideband::lower ? "lower" : "upper";
      if (item != ours) reject(item, fmt::format("input.sideband is \"{}\"", ours));
    } else if (name == "channels") {
      if (number(item) != input_.channels) reject(item, fmt::format("input.channels is {}", input_.channels));
    } else if (name == "spectra") {
      if (!item.is_object()) reject(item, "it must be an object with count, first_frequency_hz and step_hz");
      inner_key_.clear();
    }
    return true;
  }

  /// People round frequencies, so each channel need only lie within its own width.
  void check_spectra(const Json& item) const {
    if (!input_.spectra) throw Mismatch("the header describes spectra, but the configuration has no input.spectra");
    const FrequencyChannels& ours = *input_.spectra;
    const auto check = [&](std::string_view key, double value, double tolerance) {
      if (inner_key_ != key || std::abs(number(item) - value) <= tolerance) return;
      throw Mismatch(
          fmt::format("the header's spectra.{0} is {1}, but input.spectra.{0} is {2}", key, item.dump(), value));
    };
    check("count", ours.count, 0);
    check("first_frequency_hz", ours.first_frequency_hz, std::abs(ours.step_hz) / 2);
    check("step_hz", ours.step_hz, std::abs(ours.step_hz) / 2 / ours.count);
  }

  [[nodiscard]] double number(const Json& item) const {
    if (!item.is_number()) reject(item, "it must be a number");
    return item.get<double>();
  }

  [[nodiscard]] std::int64_t whole(const Json& item, std::int64_t least, std::int64_t most) const {
    const double rounded = number(item);
    if (rounded == std::floor(rounded) && std::abs(rounded) < 0x1p63) {
      if (const auto exact = item.get<std::int64_t>(); exact >= least && exact <= most) return exact;
    }
    reject(item, fmt::format("it must be a whole number from {} to {}", least, most));
  }

  [[noreturn]] void reject(const Json& item, std::string_view why) const {
    // Escaped and cut, because the sender's text ends up in the log.
    const std::string text = fmt::format("the header's {} is {:.60}, but {}", key_, item.dump(-1, ' ', true), why);
    if (why.starts_with("input.")) throw Mismatch(text);
    throw InputError(text);
  }

  const InputSettings& input_;
  Block& block_;
  std::string key_;
  std::string inner_key_;
  int depth_ = 0;
};

}  // namespace

bool is_input_rate(double rate_hz, const InputSettings& input) {
  // Spectra are known by their interval, whose inverse is seldom a round number.
  const double tolerance = input.spectra ? 1e-5 : 1e-7;
  return std::abs(rate_hz - input.sample_rate_hz) <= tolerance * input.sample_rate_hz;
}

Block decode_native(std::span<const Bytes> parts, const InputSettings& input) {
  if (std::ranges::any_of(parts, has_gnuradio_header)) {
    throw InputError(
        "it starts with GNU Radio's tag header, which input.framing = \"native\" does not read; set input.framing = "
        "\"gnuradio\", or turn the sink's pass_tags off");
  }
  if (parts.empty() || parts.size() > 2) {
    throw InputError("it has more than two parts; send [samples] or [JSON header][samples]");
  }
  Block block{.samples = parts.back()};
  if (parts.size() == 2) {
    if (parts[0].size() > kMaxHeaderBytes) {
      throw InputError(fmt::format("its header has {} bytes, and the limit is {}", parts[0].size(), kMaxHeaderBytes));
    }
    HeaderReader reader(input, block);
    try {
      Json::sax_parse(as_text(parts[0]), &reader);
    } catch (const Mismatch& error) {
      throw InputError(error.what() + lines_to_match(as_text(parts[0])));
    }
  } else if (is_json_object(as_text(block.samples))) {
    throw InputError("it is a header alone; follow it with a part of samples, which may be empty");
  }

  const std::size_t sample_bytes = input.sample_bytes();
  if (block.samples.size() % sample_bytes != 0) {
    throw InputError(fmt::format("its {} bytes are not a whole number of {}-byte samples ({} channel(s) of {}{})",
                                 block.samples.size(), sample_bytes, input.channels, input.format.name(),
                                 input.spectra ? fmt::format(" at {} frequencies", input.spectra->count) : ""));
  }
  if (block.index.value_or(0) > kMaxIndex - static_cast<std::int64_t>(block.samples.size() / sample_bytes)) {
    throw InputError(fmt::format("its samples run past the last index, {}", kMaxIndex));
  }
  return block;
}

std::string encode_native_header(const Block& block, const Stream& input) {
  Json header{{"format", input.format.name()}, {"sample_rate_hz", input.sample_rate_hz}, {"channels", input.channels}};
  if (const std::optional<FrequencyChannels>& spectra = input.spectra) {
    header["spectra"] = {
        {"count", spectra->count}, {"first_frequency_hz", spectra->first_frequency_hz}, {"step_hz", spectra->step_hz}};
    if (spectra->per_coarse_channel > 0) header["spectra"]["per_coarse_channel"] = spectra->per_coarse_channel;
  }
  if (block.index) header["index"] = *block.index;
  if (block.time_ns) header["time_ns"] = *block.time_ns;
  if (block.center_frequency_hz) header["center_frequency_hz"] = *block.center_frequency_hz;
  if (block.lower_sideband) header["sideband"] = *block.lower_sideband ? "lower" : "upper";
  if (block.end) header["end"] = true;
  return header.dump();
}

}  // namespace dechirp
