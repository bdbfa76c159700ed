#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <utility>

#include "dechirp/signal.hpp"
#include "io/sinks/file_series.hpp"

namespace dechirp {

/// The files of signals. JSON lines get every report, and CSV one row for each signal.
class SignalStore {
 public:
  SignalStore(const Shelf& shelf, bool as_json, bool as_csv);

  /// `object` is its JSON.
  void add(const Signal& signal, std::string_view object);
  /// Gives the signals that are still open their rows, since their ends will not be heard of.
  void give_up_open();
  void close();

 private:
  bool as_json_;
  bool as_csv_;
  LineWriter json_lines_;
  LineWriter csv_;
  /// Their latest rows, by search and id.
  std::map<std::pair<std::string, std::int64_t>, std::string> open_;
};

}  // namespace dechirp
