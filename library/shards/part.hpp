#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "library/shards/shard.hpp"
#include "pipeline/trial_sharing.hpp"
#include "signal/result_sink.hpp"
#include "signal/status.hpp"

// A part is what a shard leaves for `dechirp merge`. Each line is a JSON object, and searches go by their places:
//
//   {"dechirp_part": VERSION, ...}                                 a PartHeading
//   {"search": 0, "epoch": 0, "spans": [7, 90], "found": [...]}    Findings, in each search's order
//   {"search": 1, "span": 0, "first_group": 4, "words": [...]}     TrialResults
//   {"finished": CRC, ...}                                         a PartEnding, with the CRC-32 of the lines before
namespace dechirp {

struct PartHeading {
  ShardOrder order{};
  std::uint32_t recording_fingerprint = 0;
  std::uint32_t settings_fingerprint = 0;
  /// The searches that are cut by trial.
  std::vector<std::size_t> by_trial{};
};

/// A search read the spans from `first` to `last`, and decided something at the last alone, if at all.
struct Findings {
  std::int64_t epoch = 0;
  std::int64_t first = 0;
  std::int64_t last = 0;
  std::vector<Detection> detections{};
};

struct PartEnding {
  /// Empty if the shard had nothing to do.
  std::string backend{};
  /// For each search, with the counts of what it left out.
  std::vector<SearchStatus> searches{};
};

class PartWriter {
 public:
  using Write = std::function<void(const std::string& line)>;

  PartWriter(const PartHeading& heading, Write write);
  void add(std::size_t search, const SpanFindings& findings);
  void add(std::size_t search, std::int64_t span, const TrialResults& results);
  void finish(const PartEnding& ending);

 private:
  void write(const std::string& line);
  void write(std::size_t search, const Findings& findings);

  Write write_;
  std::uint32_t crc_ = 0;
  /// By search, the spans with no detection that have yet to be written.
  std::map<std::size_t, Findings> open_;
};

/// Takes a part's records.
struct PartVisitor {
  std::function<void(std::size_t search, Findings findings)> findings;
  std::function<void(std::size_t search, std::int64_t span, TrialResults results)> trial_results;
};

/// Whether that is how a part's first line starts.
bool starts_part(std::string_view line);

/// A part in a file, which has been checked from end to end. Its members throw InputError.
struct Part {
  explicit Part(std::string file);
  /// The kinds are those of the searches, in order.
  void read(const std::vector<const Kind*>& kinds, const PartVisitor& visitor) const;

  std::string path;
  PartHeading heading;
  PartEnding ending;
};

}  // namespace dechirp
