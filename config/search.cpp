#include "config/search.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cctype>

#include "config/replicas.hpp"
#include "config/value.hpp"
#include "signal/block.hpp"

namespace dechirp::config {
namespace {

using Kind = decltype(SearchSettings::kind);

constexpr std::size_t kMaxNameLength = 64;
constexpr std::uint32_t kMaxCount = 1U << 30;
/// Keeps a power ratio well inside the range of a float.
constexpr double kMaxDb = 300;

// clang-format off
const Words kCommonKeys{
    "name", "kind", "fft_length", "frame_offset", "band", "power",
    "threshold_db", "false_alarms_per_hour", "dynamic_range_db", "sharp_only", "max_detections_per_s",
    "remove_dc", "flatten", "flatten_keep", "mask_hz", "blank_impulses_db", "blank_kurtosis"};
// clang-format on

std::string read_name(const Value& value) {
  std::string name = value.text();
  const auto is_safe = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_' || c == '-' || c == '.'; };
  if (name.empty() || name.size() > kMaxNameLength || name[0] == '.' ||
      !std::all_of(name.begin(), name.end(), is_safe)) {
    value.reject(fmt::format("1 to {} ASCII letters, digits, '_', '-' or '.', with no '.' first", kMaxNameLength),
                 "It becomes part of the topic detection/NAME/.");
  }
  return name;
}

FrequencyRange read_ends(const Value& table) {
  const FrequencyRange ends{table.require("min", "-100").number(), table.require("max", "100").number()};
  if (ends.min > ends.max) table.fail(fmt::format("has min {} above max {}", ends.min, ends.max), "Swap them.");
  return ends;
}

TrialRange read_trials(const Value& value) {
  if (!value.is(Node::Type::table)) return value.numbers();
  value.expect_keys({"min", "max", "step"});
  const auto [min, max] = read_ends(value);
  TrialGrid grid{min, max};
  if (const auto step = value.find("step")) grid.step = step->positive();
  return grid;
}

Kind read_drift(const Value& search, const std::filesystem::path& /*folder*/) {
  static_cast<void>(search.require("fft_length", "4096"));
  DriftSettings drift{.rate_hz_per_s = read_trials(search.require("rate_hz_per_s", "{ min = -1e8, max = 1e8 }"))};
  if (const auto value = search.find("hop")) drift.hop = value->count(1, kMaxCount);
  if (const auto value = search.find("window")) drift.window = DriftSettings::Window(value->choice({"none", "hann"}));
  return drift;
}

std::uint32_t read_width(const Value& value) {
  const std::uint32_t width = value.count(1, kMaxFftLength);
  if (!std::has_single_bit(width)) {
    value.reject("a power of two", fmt::format("Use {} or {}.", std::bit_floor(width), std::bit_ceil(width)));
  }
  return width;
}

Kind read_dispersion(const Value& search, const std::filesystem::path& /*folder*/) {
  DispersionSettings dispersion{.dm = read_trials(search.require("dm", "{ min = 0, max = 100 }"))};
  if (const auto value = search.find("max_width")) dispersion.max_width = read_width(*value);
  if (const auto value = search.find("min_width")) {
    dispersion.min_width = read_width(*value);
    if (dispersion.min_width > dispersion.max_width) {
      value->reject(fmt::format("at most max_width, which is {}", dispersion.max_width), "Raise max_width.");
    }
  }
  return dispersion;
}

Kind read_replica(const Value& search, const std::filesystem::path& folder) {
  ReplicaSettings replica{.replicas = read_replicas(search.require("replicas", R"(["gps-l1ca:1-32"])"), folder)};
  if (const auto value = search.find("doppler_hz")) replica.doppler_hz = read_trials(*value);
  if (const auto value = search.find("periodic")) replica.periodic = value->boolean();
  return replica;
}

struct KindReader {
  std::string_view name;
  /// Beside the common ones.
  Words keys;
  Kind (*read)(const Value& search, const std::filesystem::path& folder);
};

const std::array kKindReaders{KindReader{"drift", {"rate_hz_per_s", "hop", "window", "integrate"}, read_drift},
                              KindReader{"dispersion", {"dm", "min_width", "max_width"}, read_dispersion},
                              KindReader{"replica", {"replicas", "doppler_hz", "periodic", "integrate"}, read_replica}};
static_assert(std::tuple_size_v<decltype(kKindReaders)> == std::variant_size_v<Kind>);

/// Returns the search's kind, once every key is known to belong to it.
const KindReader& check_keys(const Value& search) {
  Words known = kCommonKeys;
  Words names;
  for (const KindReader& kind : kKindReaders) {
    names.push_back(kind.name);
    for (const std::string_view key : kind.keys) {
      if (std::ranges::count(known, key) == 0) known.push_back(key);
    }
  }
  search.expect_keys(known);

  const KindReader& own = kKindReaders.at(search.require("kind", "\"drift\"").choice(names));
  for (const KindReader& other : kKindReaders) {
    for (const std::string_view key : other.keys) {
      const std::optional<Value> value = search.find(key);
      if (value && std::ranges::count(own.keys, key) == 0) {
        value->fail(fmt::format("belongs to a {} search, and this is a {} search", other.name, own.name),
                    "Remove it, or change kind.");
      }
    }
  }
  return own;
}

BandSettings read_band(const Value& table) {
  table.expect_keys({"center_hz", "width_hz", "decimation"});
  BandSettings band{table.require("center_hz", "868.1e6").number(), table.require("width_hz", "125e3").positive()};
  if (const auto value = table.find("decimation")) band.decimation = value->count(1, kMaxCount);
  return band;
}

PowerSettings read_power(const Value& table) {
  table.expect_keys({"trials", "average", "normalize"});
  PowerSettings power{.trials = table.require("trials", "[0]").numbers()};
  if (const auto value = table.find("average")) power.average = value->count(1, kMaxCount);
  if (const auto value = table.find("normalize")) power.normalize = value->boolean();
  return power;
}

void read_reporting(const Value& table, SearchSettings& search) {
  if (const auto value = table.find("threshold_db")) search.threshold_db = value->positive(kMaxDb);
  if (const auto value = table.find("false_alarms_per_hour")) {
    if (search.threshold_db) value->fail("and threshold_db both set the threshold", "Keep one of them.");
    search.false_alarms_per_hour = value->positive();
  }
  if (const auto value = table.find("dynamic_range_db")) search.dynamic_range_db = value->positive(kMaxDb);
  if (const auto value = table.find("sharp_only")) search.sharp_only = value->boolean();
  if (const auto value = table.find("max_detections_per_s")) search.max_detections_per_s = value->positive();
  if (const auto value = table.find("power")) search.power = read_power(*value);
}

void read_conditioning(const Value& table, SearchSettings& search) {
  if (const auto value = table.find("band")) search.band = read_band(*value);
  if (const auto value = table.find("remove_dc")) search.remove_dc = value->boolean();
  if (const auto value = table.find("flatten")) search.flatten = value->boolean();
  if (const auto value = table.find("flatten_keep")) search.flatten_keep = value->positive(0.5);
  if (const auto value = table.find("blank_impulses_db")) search.blank_impulses_db = value->positive(kMaxDb);
  if (const auto value = table.find("blank_kurtosis")) search.blank_kurtosis = value->boolean();
  if (const auto value = table.find("mask_hz")) {
    for (const Value& mask : value->items()) {
      mask.expect_keys({"min", "max"});
      search.mask_hz.push_back(read_ends(mask));
    }
  }
}

}  // namespace

SearchSettings read_search(const Node& node, const std::filesystem::path& folder) {
  const Node* name = node.find("name");
  const std::string label = name != nullptr ? fmt::format("search \"{}\"", shown(name->text)) : "[[search]]";
  const Value table(node, label, label + ": ");
  const KindReader& kind = check_keys(table);

  SearchSettings search{.name = read_name(table.require("name", "\"chirps\"")), .origin = node.origin};
  search.kind = kind.read(table, folder);
  if (const auto value = table.find("fft_length")) search.fft_length = value->count(kMinFftLength, kMaxFftLength);
  if (const auto value = table.find("frame_offset")) search.frame_offset = value->whole(0, kMaxIndex - 1);
  if (const auto value = table.find("integrate")) search.integrate = value->count(1, kMaxCount);
  read_reporting(table, search);
  read_conditioning(table, search);
  return search;
}

}  // namespace dechirp::config
