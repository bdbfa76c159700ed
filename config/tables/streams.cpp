#include "config/tables/streams.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <map>

#include "config/limits.hpp"
#include "config/search.hpp"
#include "dechirp/error.hpp"

namespace dechirp::config {

std::vector<std::string> stream_names(const Node& document) {
  const Value top(document, "the configuration", "");
  const std::optional<Value> list = top.find("stream");
  if (!list) return {InputSettings{}.name};
  if (!list->is(Node::Type::list) || list->node().children.empty())
    list->reject("a list of tables", "Start each stream with [[stream]], in double brackets.");
  if (const auto input = top.find("input"); input && !input->node().from_command_line)
    input->fail("stands beside [[stream]]", "Make it a [[stream]] too, and give it a name.");
  if (const std::size_t count = list->node().children.size(); count > kMaxStreams) {
    list->fail(fmt::format("has {} tables, more than the limit of {} streams", count, kMaxStreams),
               "Share them among several services.");
  }
  std::vector<std::string> names;
  for (const Node& node : list->node().children) {
    const Value table(node, "[[stream]]", "[[stream]]: ");
    if (!table.is(Node::Type::table)) table.reject("a table");
    const std::string name = read_name(table.require("name", "\"north\""));
    if (std::ranges::count(names, name) > 0)
      table.fail(fmt::format("repeats the name \"{}\"", name), "Give each stream its own name.");
    names.push_back(name);
  }
  return names;
}

Node with_one_stream(const Node& document, std::size_t stream) {
  const Node* list = document.find("stream");
  if (list == nullptr) return document;
  Node own = list->children.at(stream);
  own.key = "stream";
  Node narrowed{.origin = document.origin};
  for (const Node& table : document.children) {
    if (table.key != "input" && table.key != "stream") narrowed.children.push_back(table);
  }
  if (const Node* common = document.find("input")) {
    std::erase_if(own.children,
                  [&](const Node& value) { return !value.from_command_line && common->find(value.key) != nullptr; });
    for (const Node& value : common->children) {
      if (own.find(value.key) == nullptr) own.children.push_back(value);
    }
  }
  narrowed.children.push_back(std::move(own));
  return narrowed;
}

Value stream_table(const Value& top) {
  const Node* listed = top.node().find("stream");
  if (listed == nullptr) return top.require("input", R"({ format = "ci16_le", sample_rate_hz = 2.5e6 })");
  const std::string label = fmt::format("stream \"{}\"", listed->find("name")->text);
  return {*listed, label, label + ": "};
}

void read_device(const Value& table, ComputeSettings& compute) {
  constexpr std::uint32_t kLastIndex = 255;
  const std::optional<Value> value = table.find("device");
  if (!value) return;
  // A shell strips quotes, so a number from the command line may be part of a name, as in 4090.
  const bool may_be_name = !value->is(Node::Type::number) || value->node().from_command_line;
  const bool may_be_index = value->is(Node::Type::number) && (!may_be_name || value->node().text.size() == 1);
  compute.device = may_be_name ? value->text() : "";
  compute.device_index = may_be_index ? std::optional(value->count(0, kLastIndex)) : std::nullopt;
}

std::set<std::string> streams_of(const Value& search, const std::vector<std::string>& names) {
  const std::optional<Value> list = search_table(search.node()).find("streams");
  if (!list) return {names.begin(), names.end()};
  if (list->items().empty()) list->reject("the names of streams", "Leave it out for all of them.");
  const Words known(names.begin(), names.end());
  std::set<std::string> streams;
  for (const Value& name : list->items()) streams.insert(names[name.choice(known)]);
  return streams;
}

void keep_own_searches(const Value& list, const std::vector<std::string>& names, Settings& settings) {
  std::vector<SearchSettings> all = std::exchange(settings.searches, {});
  auto search = all.begin();
  for (const Value& item : list.items()) {
    // A search may suit one stream and not another.
    if (names.size() > 1) search->origin += fmt::format(", for stream \"{}\"", settings.input.name);
    if (streams_of(item, names).contains(settings.input.name)) settings.searches.push_back(std::move(*search));
    ++search;
  }
}

void share_dumps(std::size_t streams, Settings& settings) {
  if (!settings.dump || !settings.input.listed) return;
  DumpSettings& dump = *settings.dump;
  dump.folder = std::filesystem::path(dump.folder) / settings.input.name;
  dump.quota_mb /= static_cast<double>(streams);
  dump.memory_mb /= static_cast<double>(streams);
}

void check_endpoints_differ(const std::vector<Settings>& streams) {
  std::map<std::string, std::string> users;
  for (const Settings& stream : streams) {
    const InputSettings& input = stream.input;
    if (!input.bind || input.endpoint.ends_with('*')) continue;
    if (const auto [other, is_new] = users.emplace(input.endpoint, input.name); !is_new) {
      throw InputError(fmt::format("the streams \"{}\" and \"{}\" share the endpoint {}.\nGive each its own.",
                                   other->second, input.name, input.endpoint));
    }
  }
}

}  // namespace dechirp::config
