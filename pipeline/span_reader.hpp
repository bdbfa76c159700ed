#pragma once

#include <cstdint>
#include <span>

#include "kernels/backend.hpp"
#include "pipeline/timeline.hpp"
#include "signal/result_sink.hpp"

namespace dechirp {

class Diagnoser;

/// What the frames of one complete span add up to.
struct Span {
  std::int64_t number = 0;
  /// Its place among the spans that its job completed.
  std::uint32_t place = 0;
  double valid_fraction = 0;
  /// The noise powers that each cell really holds: frames and inputs with no valid sample add none.
  double cell_powers = 0;
  /// The mean, over those, of one over the noise estimate's evidence.
  double doubt = 0;
  /// The mean share that was excised, and what the means that were removed would have given a cell.
  double excised = 0;
  double dc_energy = 0;
  /// Of its frames and inputs, those whose whole band was suddenly louder, and the shares of their power that were new.
  double loud_frames = 0;
  double loud_shares = 0;
  /// As in BankResults, for its one frame; empty if there are none, or an input has no noise estimate.
  std::span<const float> profiles{};
};

/// Where an epoch's results go, and what they need to say of it.
struct EpochContext {
  ResultSink& sink;
  const Timeline& timeline;
  std::int64_t epoch = 0;
  double center_frequency_hz = 0;
  /// May be null.
  Diagnoser* diagnoser = nullptr;
};

/// Turns one bank's results into what users see, for one epoch.
class SpanReader {
 public:
  virtual ~SpanReader() = default;
  /// The last spans of one job, in order; at least one, unless a chain has only part of a span to show.
  virtual void read(std::span<const Span> spans, const BankResults& results) = 0;
  /// Follows `read` for each of its spans in turn. A search's detections go out here, and not before.
  virtual void decide(const Span& /*span*/) {}
  /// No more spans will come.
  virtual void flush() = 0;
  /// Another reader goes on from here, and decides again what this one has not. What is decided must go out now.
  virtual void hand_over() {}
};

}  // namespace dechirp
