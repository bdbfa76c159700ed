#include "config/configuration.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <fstream>
#include <set>

#include "config/limits.hpp"
#include "config/mask_file.hpp"
#include "config/search.hpp"
#include "config/tables/streams.hpp"
#include "dechirp/error.hpp"

namespace dechirp {
namespace {

using config::Node;
using config::Value;

constexpr double kMaxSeconds = 3600;
constexpr std::uint32_t kMaxThreads = 1024;

Value top_level(const Node& document) {
  Value top(document, "the configuration", "");
  top.expect_keys(
      {"input", "output", "compute", "service", "security", "http", "dump", "search", "stream", "coincidence"});
  return top;
}

ComputeSettings read_compute(const Value& table) {
  table.expect_keys({"backend", "device", "threads", "compare", "failover", "timeout_s", "build_timeout_s", "retry_s"});
  ComputeSettings compute;
  if (const auto value = table.find("backend")) {
    // The nearest spelling would be its opposite.
    if (value->text() == "gpu" || value->text() == "GPU") {
      value->reject("the name of a back end", R"(For a GPU use "auto", or "opencl".)");
    }
    compute.backend = ComputeSettings::Backend(value->choice({"auto", "opencl", "cpu", "reference"}));
  }
  config::read_device(table, compute);
  if (const auto value = table.find("threads")) compute.threads = value->count(0, kMaxThreads);
  if (const auto value = table.find("compare")) compute.compare = value->boolean();
  if (const auto value = table.find("failover")) compute.failover = value->boolean();
  if (const auto value = table.find("timeout_s")) compute.timeout_s = value->positive(kMaxSeconds);
  if (const auto value = table.find("build_timeout_s")) compute.build_timeout_s = value->positive(kMaxSeconds);
  if (const auto value = table.find("retry_s")) compute.retry_s = value->positive(kMaxSeconds);
  return compute;
}

std::vector<SearchSettings> read_searches(const Value& list, const std::filesystem::path& folder, SearchKinds kinds) {
  if (!list.is(Node::Type::list))
    list.reject("a list of tables", "Start each search with [[search]], in double brackets.");
  if (const std::size_t count = list.node().children.size(); count > config::kMaxSearches) {
    list.fail(fmt::format("has {} tables, more than the limit of {} searches", count, config::kMaxSearches),
              "Share them among several services.");
  }
  std::vector<SearchSettings> searches;
  std::set<std::string> names;
  for (const Value& table : list.items()) {
    searches.push_back(config::read_search(table.node(), folder, kinds));
    if (!names.insert(searches.back().name).second) {
      table.fail(fmt::format("repeats the name \"{}\"", searches.back().name), "Give each search its own name.");
    }
  }
  return searches;
}

/// Only the input tells which channels there are.
void read_mask_files(const Value& list, const std::filesystem::path& folder, Settings& settings) {
  for (const Value& item : list.items()) {
    const Value table = config::search_table(item.node());
    const auto search = std::ranges::find(settings.searches, item.node().find("name")->text, &SearchSettings::name);
    if (const auto value = table.find("mask_file"); value && search != settings.searches.end())
      search->masked_channels = config::read_mask_file(*value, folder, settings.input);
  }
}

}  // namespace

Configuration Configuration::load(const std::filesystem::path& file, const std::vector<std::string>& overrides) {
  std::ifstream stream(file, std::ios::binary);
  std::string toml;
  for (char letter = 0; toml.size() <= config::kMaxFileBytes && stream.get(letter);) toml += letter;
  if (!stream.eof() && toml.size() <= config::kMaxFileBytes) {
    throw InputError(fmt::format("{}: cannot read the configuration: {}.", file.string(), std::strerror(errno)));
  }
  return {toml, file, overrides};
}

Configuration::Configuration(std::string_view toml, const std::filesystem::path& file,
                             const std::vector<std::string>& overrides)
    : document_(config::parse_document(toml, file.string())),
      folder_(file.parent_path()),
      text_(toml),
      overrides_(overrides) {
  // A recording may state all that [input] would.
  if (document_.find("input") == nullptr && document_.find("stream") == nullptr)
    document_.children.push_back({.key = "input", .origin = file.string()});
  for (const std::string& assignment : overrides) config::apply_override(document_, assignment);
}

void Configuration::choose_stream(const std::string& name) {
  const std::vector<std::string> names = config::stream_names(document_);
  const auto found = std::ranges::find(names, name);
  if (found == names.end()) {
    throw InputError(fmt::format("there is no stream \"{}\".\n{}", config::shown(name),
                                 config::suggest(name, {names.begin(), names.end()})));
  }
  chosen_ = found - names.begin();
}

std::size_t Configuration::chosen_stream() const {
  const std::vector<std::string> names = config::stream_names(document_);
  if (chosen_ || names.size() == 1) return chosen_.value_or(0);
  throw InputError(
      fmt::format("the configuration has {} streams.\nChoose one, as with --stream {}.", names.size(), names.front()));
}

StreamClaims Configuration::claims() const {
  return config::read_stream_claims(top_level(config::with_one_stream(document_, chosen_stream())));
}

Settings Configuration::settings(SearchKinds kinds, const StreamFacts& recording) const {
  return read(chosen_stream(), config::stream_names(document_), kinds, recording);
}

std::vector<Settings> Configuration::streams(SearchKinds kinds) const {
  const std::vector<std::string> names = config::stream_names(document_);
  std::vector<Settings> all;
  for (std::size_t stream = 0; stream < names.size(); ++stream) {
    all.push_back(read(stream, names, kinds, {}));
    config::share_dumps(names.size(), all.back());
  }
  config::check_endpoints_differ(all);
  return all;
}

Settings Configuration::read(std::size_t stream, const std::vector<std::string>& names, SearchKinds kinds,
                             const StreamFacts& recording) const {
  const Node document = config::with_one_stream(document_, stream);
  const Value top = top_level(document);
  const std::optional<Value> searches = top.find("search");
  Settings settings{.text = text_, .overrides = overrides_};
  if (const auto table = top.find("compute")) settings.compute = read_compute(*table);
  if (searches) settings.searches = read_searches(*searches, folder_, kinds);
  config::read_sockets(top, folder_, recording, settings);
  config::read_device(config::stream_table(top), settings.compute);
  config::read_service(top, folder_, settings);
  config::read_http(top, folder_, settings);
  config::read_dump(top, folder_, settings);
  config::read_coincidence(top, names, settings);
  if (searches) config::keep_own_searches(*searches, names, settings);
  if (searches) read_mask_files(*searches, folder_, settings);
  return settings;
}

}  // namespace dechirp
