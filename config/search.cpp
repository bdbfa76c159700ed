#include "config/search.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>

#include "config/threshold_keys.hpp"
#include "config/value.hpp"
#include "signal/block.hpp"

namespace dechirp::config {
namespace {

constexpr std::size_t kMaxNameLength = 64;
/// Keeps a power ratio well inside the range of a float.
constexpr double kMaxDb = 300;
constexpr double kMaxSigma = 1e15;
constexpr double kMaxBridgeS = 86'400;

// clang-format off
const Words kCommonKeys{
    "name", "kind", "fft_length", "frame_offset", "band", "power", "screen", "excise", "keep_vetoed",
    "threshold_db", "threshold_sigma", "false_alarms_per_hour", "dynamic_range_db", "sharp_only",
    "max_detections_per_s", "bridge_s", "streams",
    "remove_dc", "flatten", "flatten_keep", "mask_hz", "mask_file", "blank_impulses_db", "blank_kurtosis"};
// clang-format on

FrequencyRange read_ends(const Value& table) {
  const FrequencyRange ends{table.require("min", "-100").number(), table.require("max", "100").number()};
  if (ends.min > ends.max) table.fail(fmt::format("has min {} above max {}", ends.min, ends.max), "Swap them.");
  return ends;
}

/// Returns the search's kind, once every key is known to belong to it.
const SearchKind& check_keys(const Value& search, SearchKinds kinds) {
  Words known = kCommonKeys;
  Words names;
  for (const SearchKind* kind : kinds) {
    names.push_back(kind->name);
    for (const std::string_view key : kind->keys) {
      if (std::ranges::count(known, key) == 0) known.push_back(key);
    }
  }
  search.expect_keys(known);

  const SearchKind& own = *kinds[search.require("kind", fmt::format("\"{}\"", names.front())).choice(names)];
  for (const SearchKind* other : kinds) {
    for (const std::string_view key : other->keys) {
      const std::optional<Value> value = search.find(key);
      if (value && std::ranges::count(own.keys, key) == 0) {
        value->fail(fmt::format("belongs to a {} search, and this is a {} search", other->name, own.name),
                    "Remove it, or change kind.");
      }
    }
  }
  return own;
}

/// The same for values that are the same, wherever they were written.
std::string spell(const Node& node) {
  std::string text = node.key + '=' + (node.type == Node::Type::number ? fmt::to_string(node.number) : node.text);
  for (const Node& child : node.children) text += '{' + spell(child) + '}';
  return text;
}

BandSettings read_band(const Value& table) {
  table.expect_keys({"center_hz", "width_hz", "decimation"});
  BandSettings band{table.require("center_hz", "868.1e6").number(), table.require("width_hz", "125e3").positive()};
  if (const auto value = table.find("decimation")) band.decimation = value->count(1, kMaxCount);
  return band;
}

/// A kind that has arrays without being asked needs no list of trials.
PowerSettings read_power(const Value& table, bool needs_trials) {
  table.expect_keys({"trials", "average", "normalize"});
  PowerSettings power;
  if (needs_trials || table.find("trials")) power.trials = table.require("trials", "[0]").numbers();
  if (const auto value = table.find("average")) power.average = value->count(1, kMaxCount);
  if (const auto value = table.find("normalize")) power.normalize = value->boolean();
  return power;
}

void read_threshold(const Value& table, SearchSettings& search) {
  std::string_view chosen;
  for (const std::string_view key : kThresholdKeys) {
    const std::optional<Value> value = table.find(key);
    if (!value) continue;
    if (!chosen.empty()) value->fail(fmt::format("and {} both set the threshold", chosen), "Keep one of them.");
    chosen = key;
  }
  if (const auto value = table.find("threshold_db")) search.threshold_db = value->positive(kMaxDb);
  if (const auto value = table.find("threshold_sigma")) search.threshold_sigma = value->positive(kMaxSigma);
  if (const auto value = table.find("false_alarms_per_hour")) search.false_alarms_per_hour = value->positive();
}

void read_reporting(const Value& table, SearchSettings& search) {
  read_threshold(table, search);
  if (const auto value = table.find("dynamic_range_db")) search.dynamic_range_db = value->positive(kMaxDb);
  if (const auto value = table.find("keep_vetoed")) search.keep_vetoed = value->boolean();
  if (const auto value = table.find("sharp_only")) search.sharp_only = value->boolean();
  if (const auto value = table.find("max_detections_per_s")) search.max_detections_per_s = value->positive();
  if (const auto value = table.find("bridge_s")) {
    search.bridge_s = value->number();
    if (search.bridge_s < 0 || search.bridge_s > kMaxBridgeS)
      value->reject(fmt::format("from 0 to {} seconds", kMaxBridgeS));
  }
  if (const auto value = table.find("power")) search.power = read_power(*value, !search.power);
}

void read_conditioning(const Value& table, SearchSettings& search) {
  if (const auto value = table.find("band")) search.band = read_band(*value);
  if (const auto value = table.find("excise")) search.excise = value->boolean();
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

bool is_name(std::string_view text) {
  const auto is_safe = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_' || c == '-' || c == '.'; };
  return !text.empty() && text.size() <= kMaxNameLength && text[0] != '.' && std::ranges::all_of(text, is_safe);
}

std::string read_name(const Value& value) {
  std::string name = value.text();
  if (!is_name(name)) {
    value.reject(fmt::format("1 to {} ASCII letters, digits, '_', '-' or '.', with no '.' first", kMaxNameLength),
                 "It becomes part of topics and of the names of files.");
  }
  return name;
}

std::vector<std::string> read_search_names(const Value& list, const std::vector<SearchSettings>& searches) {
  Words known;
  for (const SearchSettings& search : searches) known.emplace_back(search.name);
  std::vector<std::string> names;
  for (const Value& name : list.items()) names.emplace_back(known[name.choice(known)]);
  return names;
}

TrialRange read_trials(const Value& value) {
  if (!value.is(Node::Type::table)) return value.numbers();
  value.expect_keys({"min", "max", "step"});
  const auto [min, max] = read_ends(value);
  TrialGrid grid{min, max};
  if (const auto step = value.find("step")) grid.step = step->positive();
  return grid;
}

Value search_table(const Node& node) {
  const Node* name = node.find("name");
  const std::string label = name != nullptr ? fmt::format("search \"{}\"", shown(name->text)) : "[[search]]";
  return {node, label, label + ": "};
}

SearchSettings read_search(const Node& node, const std::filesystem::path& folder, SearchKinds kinds) {
  const Value table = search_table(node);
  const SearchKind& kind = check_keys(table, kinds);

  SearchSettings search{.name = read_name(table.require("name", "\"chirps\"")), .origin = node.origin, .kind = &kind};
  search.search = kind.read(table, folder, search);
  for (const std::string_view key : kind.keys) {
    if (const Node* own = node.find(key)) search.own_keys += spell(*own) + ';';
  }
  if (const auto value = table.find("fft_length")) search.fft_length = value->count(kMinFftLength, kMaxFftLength);
  if (const auto value = table.find("frame_offset")) search.frame_offset = value->whole(0, kMaxIndex - 1);
  if (const auto value = table.find("integrate")) search.integrate = value->count(1, kMaxCount);
  if (const auto value = table.find("screen")) search.screen = value->boolean();
  read_reporting(table, search);
  read_conditioning(table, search);
  return search;
}

}  // namespace dechirp::config
