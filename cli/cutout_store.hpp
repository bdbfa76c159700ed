#pragma once

#include <deque>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "io/cutouts/cutout.hpp"
#include "io/sinks/descriptions.hpp"
#include "io/sinks/file_series.hpp"
#include "signal/event.hpp"

namespace dechirp {

/// Holds pulses until their samples can be read, from the recording or from a service's dump, and stores a cut-out of
/// each. `notify` is told of every pulse that gets none.
class CutoutStore {
 public:
  using Notify = std::function<void(const StorageNotice&)>;

  CutoutStore(const Shelf& shelf, Notify notify);

  /// Throws InputError if nothing could be cut out of this recording.
  void read_from(const std::string& path, const ReadOptions& options, const Stream& stream,
                 const std::vector<SearchSettings>& searches);
  void add(const Detection& detection);
  /// Cuts out the pulses that a dump holds. `stream` is the service's.
  void take_dump(const Event& dump, const Stream& stream);
  /// Cuts the rest out of the recording, or gives them up if there is none.
  void finish();

 private:
  void store(const FoundPulse& pulse, PulseCutter& cutter);
  void give_up(const FoundPulse& pulse, const std::string& cause) const;

  FileSeries files_;
  Notify notify_;
  std::optional<PulseCutter> recording_;
  std::vector<SearchSettings> searches_;
  std::deque<FoundPulse> waiting_;
};

}  // namespace dechirp
