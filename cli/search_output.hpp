#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "cli/signal_table.hpp"
#include "signal/result_sink.hpp"

namespace dechirp {

class Dumper;
class ProgressBar;
class Storage;

/// Prints detections or signals, logs events, and offers everything to the storage and the dumper.
class SearchOutput final : public ResultSink {
 public:
  /// As the flags of those names.
  struct Options {
    bool signals = false;
    bool annotate = false;
  };

  SearchOutput(const Options& options, ProgressBar& progress, Storage& storage);

  void on_detection(const Detection& detection) override;
  void on_signal(const Signal& signal) override;
  void on_power(const PowerArray& array) override;
  void on_spectrum(const PowerArray& array) override;
  void on_profile(const Profile& profile) override;
  void on_event(const Event& event) override;
  [[nodiscard]] std::uint64_t count() const { return count_; }
  [[nodiscard]] std::uint64_t signals() const { return signals_; }
  [[nodiscard]] const std::vector<Signal>& annotated() const { return annotated_; }
  [[nodiscard]] std::uint64_t failed_dumps() const { return failed_dumps_; }
  /// Null is none. It must outlast the last detection.
  void dump_with(Dumper* dumper) { dumper_ = dumper; }

 private:
  void print(const std::string& line);

  Options options_;
  bool is_terminal_;
  SignalTable table_;
  ProgressBar& progress_;
  Storage& storage_;
  std::map<std::string, std::uint64_t> next_seq_;
  std::uint64_t count_ = 0;
  std::uint64_t signals_ = 0;
  std::vector<Signal> annotated_;
  std::uint64_t failed_dumps_ = 0;
  Dumper* dumper_ = nullptr;
};

}  // namespace dechirp
