#include "config/tables/spectra.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <cmath>

#include "config/limits.hpp"
#include "config/value.hpp"
#include "signal/block.hpp"

namespace dechirp::config {
namespace {

bool is_from_command_line(const Value& table) {
  return table.node().from_command_line || std::ranges::any_of(table.node().children, &Node::from_command_line);
}

double number_within(const Value& value, double least, double most) {
  const double number = value.number();
  if (number < least || number > most) value.reject(fmt::format("from {:g} to {:g}", least, most));
  return number;
}

FrequencyChannels read_spectra(const Value& table) {
  table.expect_keys({"count", "first_frequency_hz", "step_hz", "per_coarse_channel"});
  FrequencyChannels channels{.count = table.require("count", "4096").count(1, kMaxFrequencyChannels)};
  channels.first_frequency_hz =
      number_within(table.require("first_frequency_hz", "1599.951e6"), -kMaxStreamHz, kMaxStreamHz);
  const Value step = table.require("step_hz", "-97656.25");
  channels.step_hz = number_within(step, -kMaxStreamHz / channels.count, kMaxStreamHz / channels.count);
  if (channels.step_hz == 0) step.reject("the step from one channel to the next", "It is negative if they fall.");
  if (const auto value = table.find("per_coarse_channel"))
    channels.per_coarse_channel = value->count(1, channels.count);
  return channels;
}

Observation read_observation(const Value& table) {
  table.expect_keys({"source", "telescope", "ra_deg", "dec_deg", "dm"});
  Observation observation;
  if (const auto value = table.find("source")) observation.source = value->text();
  if (const auto value = table.find("telescope")) observation.telescope = value->text();
  if (const auto value = table.find("ra_deg")) observation.ra_deg = number_within(*value, 0, 360);
  if (const auto value = table.find("dec_deg")) observation.dec_deg = number_within(*value, -90, 90);
  if (const auto value = table.find("dm")) observation.dm = value->number();
  return observation;
}

/// Key by key, the command line outranks the recording, and that the file.
Observation settle_observation(const Value& table, const Observation& recorded) {
  Observation observation = read_observation(table);
  const auto settle = [&]<class T>(std::string_view key, T Observation::*fact) {
    const Node* const stated = table.node().find(key);
    if (recorded.*fact != T{} && (stated == nullptr || !stated->from_command_line)) observation.*fact = recorded.*fact;
  };
  settle("source", &Observation::source);
  settle("telescope", &Observation::telescope);
  settle("ra_deg", &Observation::ra_deg);
  settle("dec_deg", &Observation::dec_deg);
  settle("dm", &Observation::dm);
  return observation;
}

void check_stated_spectra(const Value& table, const Value& spectra, const InputSettings& input) {
  const FrequencyChannels& channels = input.spectra.value();
  if (input.sample_bytes() > kMaxSampleBytes) {
    spectra.fail(fmt::format("makes a spectrum of {} bytes, more than the limit of 2 GiB", input.sample_bytes()),
                 "Share the band among several services.");
  }
  const auto center = table.find("center_frequency_hz");
  // The command line may give spectra to a preset that was written for voltages.
  if (!center || (is_from_command_line(spectra) && !center->node().from_command_line)) return;
  if (std::abs(center->number() - channels.middle_hz()) > std::abs(channels.step_hz) / 2) {
    center->reject(fmt::format("the middle of input.spectra, {}", channels.middle_hz()), "Leave it out.");
  }
}

}  // namespace

void read_spectra_claims(const Value& table, StreamClaims& claims) {
  if (const auto value = table.find("spectra")) {
    (is_from_command_line(*value) ? claims.forced : claims.assumed).spectra = read_spectra(*value);
  }
}

void settle_spectra(const Value& table, const StreamFacts& recording, InputSettings& input) {
  const auto stated = table.find("spectra");
  if (stated) input.spectra = read_spectra(*stated);
  // Any recording has a format, and knows whether it holds spectra.
  if (recording.format) {
    if (stated && input.spectra != recording.spectra) {
      spdlog::info("{}: using the recording's {} in place of input.spectra", stated->node().origin,
                   recording.spectra ? fmt::format("{} frequency channel(s)", recording.spectra->count) : "one band");
    }
    input.spectra = recording.spectra;
  } else if (stated) {
    check_stated_spectra(table, *stated, input);
  }
  if (input.spectra) input.center_frequency_hz = input.spectra->middle_hz();
  if (const auto value = table.find("sideband"); value && input.carries_powers() && input.is_lower_sideband()) {
    if (!recording.format) value->fail("does not apply to powers", "Leave it out: step_hz's sign gives their order.");
    input.sideband = Stream::Sideband::upper;
  }

  input.observation = recording.observation.value_or(Observation{});
  if (const auto value = table.find("observation")) input.observation = settle_observation(*value, input.observation);
  if (const auto value = table.find("recorded_samples")) input.recorded_samples = value->whole(1, kMaxIndex);
  if (recording.samples) input.recorded_samples = recording.samples;
}

}  // namespace dechirp::config
