#include "tests/support/search_run.hpp"

#include <algorithm>
#include <cstdlib>
#include <iterator>
#include <sstream>
#include <string_view>
#include <thread>

namespace dechirp {

void PrintTo(const Detection& detection, std::ostream* out) {
  out->precision(10);
  *out << "\n"
       << detection.search << " epoch " << detection.epoch << " index " << detection.index << ", " << detection.snr_db
       << " dB: ";
  for (std::size_t i = 0; i < detection.values.size(); ++i) {
    std::visit([&](const auto& value) { *out << ' ' << detection.kind->fields[i].name << ' ' << value; },
               detection.values[i]);
  }
}

namespace test {

std::vector<std::string> sorted_text(const std::vector<Detection>& detections) {
  std::vector<std::string> lines;
  for (Detection detection : detections) {
    detection.epoch = 0;
    std::ostringstream line;
    PrintTo(detection, &line);
    lines.push_back(line.str());
  }
  std::ranges::sort(lines);
  return lines;
}

SearchRun::SearchRun(Settings settings, const Engine::DeviceMaker& make_device) : format_(settings.input.format) {
  const char* name = std::getenv("DECHIRP_TEST_BACKEND");
  using Backend = ComputeSettings::Backend;
  const bool on_device = make_device || (name != nullptr && std::string_view(name) == "opencl");
  settings.compute.backend = on_device ? Backend::opencl : Backend::cpu;
  if (!make_device) settings.compute.failover = false;
  compute_ = settings.compute;
  pipeline_ =
      std::make_unique<Engine>(settings, static_cast<ResultSink&>(*this), Engine::Options{.make_device = make_device});
}

void SearchRun::reload(Settings settings) {
  settings.compute = compute_;
  pipeline_->reload(settings);
}

Event SearchRun::await(Event::Kind kind, std::size_t count) {
  while (events_of(kind).size() < count) {
    if (!pipeline_->advance(std::chrono::milliseconds(10))) std::this_thread::yield();
  }
  return events_of(kind)[count - 1];
}

std::vector<Event> SearchRun::events_of(Event::Kind kind) const {
  std::vector<Event> found;
  std::ranges::copy_if(events, std::back_inserter(found), [&](const Event& event) { return event.kind == kind; });
  return found;
}

void SearchRun::push(std::span<const Iq> samples, Block header) {
  const std::vector<std::byte> wire = to_wire(format_, samples);
  header.samples = wire;
  pipeline_->make_room();
  pipeline_->push(header);
}

void SearchRun::settle() {
  while (pipeline_->advance(std::chrono::seconds(1))) {
  }
}

std::vector<Detection> SearchRun::search(std::span<const Iq> samples) {
  detections.clear();
  push(samples);
  pipeline_->finish();
  return detections;
}

void SearchRun::on_power(const PowerArray& array) {
  powers.push_back({array.index, array.axis, {array.power.begin(), array.power.end()}});
}

void SearchRun::on_spectrum(const PowerArray& array) {
  spectra.push_back({array.index, array.axis, {array.power.begin(), array.power.end()}});
}

}  // namespace test
}  // namespace dechirp
