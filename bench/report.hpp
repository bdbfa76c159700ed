#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <vector>

namespace dechirp::bench {

using Json = nlohmann::ordered_json;

struct Column {
  std::string heading;
  /// A JSON pointer into the row. A row without that value shows a dash.
  std::string value;
  /// Of a number.
  int decimals = 0;
  /// If the heading is narrower than the values.
  std::size_t width = 0;
};

/// What the benchmarks found: tables printed a row at a time, or one JSON object of lists printed at the end.
class Report {
 public:
  explicit Report(bool as_json) : as_json_(as_json) {}

  /// `key` names the table's list in the JSON object.
  void begin_table(const std::string& key, const std::string& title, std::vector<Column> columns);
  void add_row(const Json& row);
  /// Another view of rows that were added already, so the JSON object has no use for it.
  void show_table(const std::string& title, std::vector<Column> columns, const std::vector<Json>& rows);
  /// Shown under the table, once however often it is given.
  void note(const std::string& text);
  /// A note that makes the exit status 1.
  void fail(const std::string& text);
  /// Returns the exit status.
  int finish();

 private:
  void print_heading(const std::string& title, std::vector<Column> columns);
  void print_row(const Json& row) const;
  void print_line(const std::vector<std::string>& cells) const;
  void print_notes();

  bool as_json_;
  Json document_ = Json::object();
  std::string key_;
  std::vector<Column> columns_;
  std::vector<std::string> notes_;
  std::size_t notes_printed_ = 0;
  bool failed_ = false;
};

}  // namespace dechirp::bench
