#include "bench/report.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "program/program.hpp"

namespace dechirp::bench {
namespace {

std::string show(const Json& row, const Column& column) {
  const Json::json_pointer place(column.value);
  if (!row.contains(place) || row[place].is_null()) return "-";
  const Json& value = row[place];
  if (value.is_boolean()) return value.get<bool>() ? "yes" : "no";
  return value.is_string() ? value.get<std::string>() : fmt::format("{:.{}f}", value.get<double>(), column.decimals);
}

}  // namespace

void Report::begin_table(const std::string& key, const std::string& title, std::vector<Column> columns) {
  print_heading(title, std::move(columns));
  key_ = key;
  if (!document_.contains(key_)) document_[key_] = Json::array();
}

void Report::add_row(const Json& row) {
  document_[key_].push_back(row);
  print_row(row);
}

void Report::show_table(const std::string& title, std::vector<Column> columns, const std::vector<Json>& rows) {
  print_heading(title, std::move(columns));
  for (const Json& row : rows) print_row(row);
}

void Report::note(const std::string& text) {
  if (std::ranges::find(notes_, text) == notes_.end()) notes_.push_back(text);
}

void Report::fail(const std::string& text) {
  note(text);
  failed_ = true;
}

int Report::finish() {
  print_notes();
  document_["notes"] = notes_;
  if (as_json_) fmt::print("{}\n", document_.dump(1, ' ', false, Json::error_handler_t::replace));
  return failed_ ? kExitFailed : kExitDone;
}

void Report::print_heading(const std::string& title, std::vector<Column> columns) {
  if (!key_.empty()) print_notes();
  if (!as_json_) fmt::print("{}{}\n", key_.empty() ? "" : "\n", title);
  columns_ = std::move(columns);
  std::vector<std::string> headings(columns_.size());
  std::ranges::transform(columns_, headings.begin(), &Column::heading);
  print_line(headings);
}

void Report::print_row(const Json& row) const {
  std::vector<std::string> cells(columns_.size());
  std::ranges::transform(columns_, cells.begin(), [&](const Column& column) { return show(row, column); });
  print_line(cells);
}

void Report::print_line(const std::vector<std::string>& cells) const {
  if (as_json_) return;
  for (std::size_t i = 0; i < cells.size(); ++i) {
    fmt::print("  {:>{}}", cells[i], std::max(columns_[i].heading.size(), columns_[i].width));
  }
  fmt::print("\n");
  flush_stdout();
}

void Report::print_notes() {
  for (; !as_json_ && notes_printed_ < notes_.size(); ++notes_printed_) fmt::print("{}\n", notes_[notes_printed_]);
}

}  // namespace dechirp::bench
