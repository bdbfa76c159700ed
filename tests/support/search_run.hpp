#pragma once

#include <cstdint>
#include <memory>
#include <ostream>
#include <span>
#include <string>
#include <vector>

#include "pipeline/engine.hpp"
#include "tests/support/scenes.hpp"

namespace dechirp {

void PrintTo(const Detection& detection, std::ostream* out);

namespace test {

/// A PowerArray that owns its values.
struct KeptArray {
  std::int64_t index = 0;
  std::variant<FrequencyAxis, TimeAxis> axis;
  std::vector<float> power;
};

/// A pipeline and all that it delivers. It runs on the back end that DECHIRP_TEST_BACKEND names, or on the CPU.
class SearchRun final : private ResultSink {
 public:
  /// A failing device fails the test, unless it is one from `make_device`.
  explicit SearchRun(Settings settings, const Engine::DeviceMaker& make_device = {});

  /// Pushes samples, [sample][channel], as one block with the given header, and advances only to make room.
  void push(std::span<const Iq> samples, Block header = {});
  /// Advances until only more input could bring more results.
  void settle();
  /// Searches the samples as an epoch of their own, and returns its detections.
  std::vector<Detection> search(std::span<const Iq> samples);

  /// Asks for other settings, on the same back end.
  void reload(Settings settings);
  /// Advances until there are this many events of a kind, and returns the last of them.
  Event await(Event::Kind kind, std::size_t count = 1);
  [[nodiscard]] std::vector<Event> events_of(Event::Kind kind) const;

  Engine& pipeline() { return *pipeline_; }

  std::vector<Detection> detections;
  std::vector<Event> events;
  std::vector<KeptArray> powers;
  std::vector<KeptArray> spectra;

 private:
  void on_detection(const Detection& detection) override { detections.push_back(detection); }
  void on_event(const Event& event) override { events.push_back(event); }
  void on_power(const PowerArray& array) override;
  void on_spectrum(const PowerArray& array) override;

  SampleFormat format_;
  ComputeSettings compute_;
  std::unique_ptr<Engine> pipeline_;
};

/// The detections as text without their epochs, sorted, for comparing two runs.
std::vector<std::string> sorted_text(const std::vector<Detection>& detections);

}  // namespace test
}  // namespace dechirp
