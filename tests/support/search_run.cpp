#include "tests/support/search_run.hpp"

#include <cstdlib>
#include <string_view>

namespace dechirp {

void PrintTo(const Detection& detection, std::ostream* out) {
  out->precision(10);
  *out << "\n"
       << detection.search << " epoch " << detection.epoch << " index " << detection.index << ", " << detection.snr_db
       << " dB: ";
  if (const auto* chirp = std::get_if<Chirp>(&detection.signal)) {
    *out << chirp->rate_hz_per_s << " Hz/s at " << chirp->frequency_hz << " Hz";
  } else if (const auto* pulse = std::get_if<Pulse>(&detection.signal)) {
    *out << "DM " << pulse->dm << ", width " << pulse->width;
  } else {
    *out << test::match(detection).replica << " at " << test::match(detection).doppler_hz << " Hz";
  }
}

namespace test {

SearchRun::SearchRun(Settings settings) : format_(settings.input.format) {
  const char* name = std::getenv("DECHIRP_TEST_BACKEND");
  using Backend = ComputeSettings::Backend;
  settings.compute.backend = name != nullptr && std::string_view(name) == "opencl" ? Backend::opencl : Backend::cpu;
  pipeline_ = std::make_unique<Pipeline>(settings, static_cast<ResultSink&>(*this));
}

void SearchRun::push(std::span<const Iq> samples, Block header) {
  const std::vector<std::byte> wire = to_wire(format_, samples);
  header.samples = wire;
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
