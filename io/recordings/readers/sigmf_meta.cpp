#include "io/recordings/readers/sigmf_meta.hpp"

#include <spdlog/spdlog.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "io/recordings/utc.hpp"
#include "signal/block.hpp"

namespace dechirp {
namespace {

constexpr std::size_t kMaxMetaBytes = 128 << 20;
constexpr std::size_t kMaxMetaDepth = 64;
constexpr std::size_t kMaxCaptures = 1 << 20;

/// The unit of the last digit of a time's seconds.
double last_digit_s(std::string_view time) {
  const std::size_t point = time.rfind('.');
  if (point == std::string_view::npos) return 1;
  const std::size_t end = std::min(time.find_first_not_of("0123456789", point + 1), time.size());
  return std::pow(10.0, -static_cast<double>(end - point - 1));
}

/// Takes each field as the parser meets it, so that annotations cost no memory.
class SigmfMetaReader {
 public:
  using Json = nlohmann::json;

  explicit SigmfMetaReader(const std::string& name) : meta_{.layout = {.name = name, .kind = "SigMF"}} {}

  SigmfMeta finish() && {
    if (!datatype_) refuse_file(meta_.layout.name, "it has no core:datatype in its global object, as SigMF must");
    if (meta_.captures.empty()) meta_.captures.emplace_back();
    SigmfCapture& first = *std::ranges::min_element(meta_.captures, {}, &SigmfCapture::sample_start);
    if (!first.frequency_hz) first.frequency_hz = misplaced_.frequency_hz;
    if (!first.datetime_ns) first.datetime_ns = misplaced_.datetime_ns;

    FileLayout& layout = meta_.layout;
    meta_.datatype = first.datatype.value_or(*datatype_);
    layout.type = meta_.datatype.type;
    layout.is_complex = meta_.datatype.is_complex;
    if (has_24_bits_ && layout.type.name().starts_with("i32")) layout.type.headroom_bytes = 1;
    layout.channels = first.num_channels.value_or(layout.channels);
    settle_spectra();
    if (first.sample_rate_hz && layout.sample_rate_hz && first.sample_rate_hz != layout.sample_rate_hz) {
      spdlog::warn("{}: using its first capture's sample rate, {} Hz, and not the global one; --rate says otherwise",
                   layout.name, *first.sample_rate_hz);
    }
    if (first.sample_rate_hz) layout.sample_rate_hz = first.sample_rate_hz;
    layout.notes.emplace_back("annotations", std::to_string(annotations_));
    return std::move(meta_);
  }

  static bool null() { return true; }
  bool boolean(bool flag) { return take(flag); }
  bool number_integer(std::int64_t number) { return take(number); }
  bool number_unsigned(std::uint64_t number) { return take(number); }
  bool number_float(double number, const std::string& /*text*/) { return take(number); }
  bool string(std::string& text) { return take(std::move(text)); }
  static bool binary(Json::binary_t& /*bytes*/) { return false; }
  bool key(std::string& name) {
    path_.back() = name;
    return true;
  }
  bool start_array(std::size_t /*size*/) { return enter(Json::array()); }
  bool end_array() { return leave(); }
  bool start_object(std::size_t /*size*/) {
    if (in("annotations", 2)) ++annotations_;
    if (in("captures", 2)) {
      if (meta_.captures.size() == kMaxCaptures) {
        refuse_file(meta_.layout.name, fmt::format("it has more than {} captures.\nSplit it", kMaxCaptures));
      }
      meta_.captures.emplace_back();
    }
    return enter(Json::object());
  }
  bool end_object() {
    if (in_extension()) check_extension();
    return leave();
  }
  bool parse_error(std::size_t position, const std::string& /*token*/, const Json::exception& /*error*/) const {
    refuse_file(meta_.layout.name, fmt::format("it is not JSON at byte {}", position));
  }

 private:
  struct Extension {
    std::string name;
    bool optional = true;
  };

  [[nodiscard]] bool in(std::string_view section, std::size_t depth) const {
    return path_.size() == depth && path_[0] == section;
  }
  [[nodiscard]] bool in_extension() const { return in("global", 4) && path_[1] == "core:extensions"; }

  bool enter(const Json& empty) {
    take(empty);
    if (path_.size() == kMaxMetaDepth)
      refuse_file(meta_.layout.name, fmt::format("it nests deeper than {}", kMaxMetaDepth));
    path_.emplace_back();
    return true;
  }

  bool leave() {
    path_.pop_back();
    return true;
  }

  bool take(const Json& item) {
    if (in("global", 2)) take_global(path_.back(), item);
    if (in("global", 3) && path_[1] == "dechirp:spectra") take_spectra(path_.back(), item);
    if (in("global", 3) && path_[1] == "dechirp:observation") take_observation(path_.back(), item);
    if (in("captures", 2) && !item.is_object())
      refuse_file(meta_.layout.name, "its captures must be a list of objects");
    if (in("captures", 3)) take_capture(path_.back(), item, meta_.captures.back());
    if (in_extension() && path_.back() == "name") extension_.name = text(item);
    if (in_extension() && path_.back() == "optional") extension_.optional = item != false;
    return true;
  }

  void take_global(std::string_view field, const Json& item) {
    FileLayout& layout = meta_.layout;
    if (field == "core:datatype") {
      datatype_ = datatype(item);
    } else if (field == "sdrangel:rx_bits") {
      has_24_bits_ = item == 24;
    } else if (field == "core:frequency" || field == "core:datetime") {
      take_capture(field, item, misplaced_);
    } else if (field == "core:sample_rate") {
      layout.sample_rate_hz = rate_hz(item);
    } else if (field == "core:num_channels") {
      layout.channels = whole(item, 1, std::numeric_limits<std::uint32_t>::max());
    } else if (field == "core:offset") {
      meta_.offset = whole(item);
    } else if (field == "core:trailing_bytes") {
      meta_.trailing_bytes = whole(item);
    } else if (field == "core:dataset") {
      meta_.dataset = text(item);
      if (meta_.dataset.find('/') != std::string::npos || meta_.dataset != printable(meta_.dataset)) {
        reject(item, "the name of a file in the same folder");
      }
    } else if (field == "core:metadata_only" && item == true) {
      refuse_file(layout.name, "it says that it has no samples (core:metadata_only)");
    } else if (field == "dechirp:sideband") {
      if (item != "lower" && item != "upper") reject(item, R"("upper" or "lower")");
      layout.lower_sideband = item == "lower";
    } else if (field == "core:description" || field == "core:recorder" || field == "core:hw") {
      const std::string name(field.substr(field.find(':') + 1));
      std::erase_if(layout.notes, [&](const auto& note) { return note.first == name; });
      if (item.is_string()) layout.notes.emplace_back(name, printable(text(item)));
    }
  }

  void take_spectra(std::string_view key, const Json& item) {
    FrequencyChannels& channels = meta_.layout.spectra ? *meta_.layout.spectra : meta_.layout.spectra.emplace();
    if (key == "count") channels.count = whole(item, 1, kMaxFrequencyChannels);
    if (key == "first_frequency_hz") channels.first_frequency_hz = hertz(item);
    if (key == "step_hz") channels.step_hz = hertz(item);
    if (key == "per_coarse_channel") channels.per_coarse_channel = whole(item, 0, kMaxFrequencyChannels);
  }

  void take_observation(std::string_view key, const Json& item) {
    Observation& observation =
        meta_.layout.observation ? *meta_.layout.observation : meta_.layout.observation.emplace();
    if (key == "source") observation.source = printable(text(item));
    if (key == "telescope") observation.telescope = printable(text(item));
    if (!item.is_number()) return;
    if (key == "ra_deg" && item >= 0 && item <= 360) observation.ra_deg = item.get<double>();
    if (key == "dec_deg" && item >= -90 && item <= 90) observation.dec_deg = item.get<double>();
    if (key == "dm") observation.dm = item.get<double>();
  }

  /// To SigMF, each frequency channel of each input is a channel.
  void settle_spectra() {
    FileLayout& layout = meta_.layout;
    const std::uint32_t count = layout.spectra ? layout.spectra->count : 1;
    if (layout.spectra && (layout.channels % count != 0 || layout.spectra->step_hz == 0)) {
      refuse_file(layout.name, "its dechirp:spectra needs a step_hz, and a count that divides core:num_channels");
    }
    if (layout.channels / count > kMaxChannels) {
      refuse_file(layout.name, fmt::format("core:num_channels is {}, but must be a whole number from 1 to {}",
                                           layout.channels, std::uint64_t{kMaxChannels} * count));
    }
    layout.channels /= count;
  }

  void take_capture(std::string_view field, const Json& item, SigmfCapture& capture) {
    if (field == "core:sample_start") capture.sample_start = whole(item);
    if (field == "core:header_bytes") capture.header_bytes = whole(item);
    if (field == "core:global_index") capture.global_index = whole(item);
    if (field == "core:frequency") capture.frequency_hz = hertz(item);
    // SigMF gives a capture none of these, so SDRangel states the rate in a namespace of its own.
    if (field.ends_with(":sample_rate") && item.is_number() && item > 0) capture.sample_rate_hz = rate_hz(item);
    if (field == "core:num_channels") capture.num_channels = whole(item, 1, kMaxChannels);
    if (field == "core:datatype") capture.datatype = datatype(item);
    if (field == "core:datetime") {
      capture.datetime_ns = item.is_string() ? parse_utc_ns(text(item)) : std::nullopt;
      if (capture.datetime_ns) meta_.time_unit_s = std::min(meta_.time_unit_s, last_digit_s(text(item)));
      if (!capture.datetime_ns && !std::exchange(warned_of_time_, true)) {
        spdlog::warn("{}: ignoring core:datetime {}, which is no time from 1970 on", meta_.layout.name, shown(item));
      }
    }
  }

  void check_extension() {
    const Extension extension = std::exchange(extension_, {});
    if (!extension.optional && extension.name != "dechirp") {
      spdlog::warn("{}: it requires the extension \"{}\", which is not supported; only its core fields are heeded",
                   meta_.layout.name, printable(extension.name));
    }
  }

  [[nodiscard]] const std::string& text(const Json& item) const {
    if (!item.is_string()) reject(item, "text");
    return item.get_ref<const std::string&>();
  }

  [[nodiscard]] double hertz(const Json& item) const {
    if (!item.is_number() || std::abs(item.get<double>()) > kMaxStreamHz) reject(item, "a number of hertz");
    return item.get<double>();
  }

  [[nodiscard]] double rate_hz(const Json& item) const {
    if (hertz(item) <= 0) reject(item, "above 0");
    return hertz(item);
  }

  [[nodiscard]] Datatype datatype(const Json& item) const {
    const std::optional<Datatype> parsed = parse_datatype(text(item));
    if (!parsed) reject(item, "one of SigMF's datatypes, such as ci16_le");
    return *parsed;
  }

  [[nodiscard]] std::int64_t whole(const Json& item, std::int64_t least = 0, std::int64_t most = kMaxIndex) const {
    const double number = item.is_number() ? item.get<double>() : -1;
    if (number < least || number > most || number != std::floor(number)) {
      reject(item, fmt::format("a whole number from {} to {}", least, most));
    }
    return static_cast<std::int64_t>(number);
  }

  static std::string shown(const Json& item) { return printable(item.dump(-1, ' ', true)); }

  [[noreturn]] void reject(const Json& item, std::string_view expected) const {
    refuse_file(meta_.layout.name,
                fmt::format("{} is {}, but must be {}", printable(path_.back()), shown(item), expected));
  }

  SigmfMeta meta_;
  /// The key at each level; empty in an array.
  std::vector<std::string> path_;
  Extension extension_;
  std::uint64_t annotations_ = 0;
  std::optional<Datatype> datatype_;
  /// Fields of a capture that some writers put in the global object.
  SigmfCapture misplaced_;
  bool has_24_bits_ = false;
  bool warned_of_time_ = false;
};

}  // namespace

SigmfMeta read_sigmf_meta(ByteStream stream) {
  std::string text;
  while (!stream.peek(1).empty()) {
    if (text.size() >= kMaxMetaBytes || stream.left().value_or(0) > kMaxMetaBytes) {
      refuse_file(stream.name(), fmt::format("it is over {} MiB, too large for SigMF metadata", kMaxMetaBytes >> 20));
    }
    text += stream.take(1 << 20);
  }
  SigmfMetaReader reader(stream.name());
  nlohmann::json::sax_parse(text, &reader);
  return std::move(reader).finish();
}

}  // namespace dechirp
