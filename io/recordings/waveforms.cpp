#include "io/recordings/waveforms.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "dechirp/error.hpp"
#include "io/recordings/file_recording.hpp"
#include "io/recordings/readers/readers.hpp"

namespace dechirp {
namespace {

constexpr std::size_t kSamplesPerRead = 1 << 14;

void load(RecordedWaveform& waveform, const InputSettings& input) {
  const ReadOptions options{.claims = {.assumed = {.format = input.format, .channels = input.channels}}};
  FileRecording recording(open_unarchived(ByteStream(waveform.path), options), options);
  if (recording.info().spectra) refuse_file(waveform.path, "it holds spectra, and a waveform is voltages");
  const SourceInfo& info = recording.info();
  waveform.sample_rate_hz = info.sample_rate_hz.value_or(input.sample_rate_hz);
  waveform.samples.clear();

  std::vector<Iq> interleaved;
  for (Block block = recording.read(kSamplesPerRead); !block.samples.empty(); block = recording.read(kSamplesPerRead)) {
    interleaved.resize(block.samples.size() / info.format.bytes());
    unpack(info.format, block.samples, interleaved);
    for (std::size_t i = 0; i < interleaved.size(); i += info.channels) waveform.samples.push_back(interleaved[i]);
    if (waveform.samples.size() > kMaxFftLength) {
      throw InputError(fmt::format("{}: a waveform holds at most {} samples.\nCut it down to the waveform itself.",
                                   waveform.path, kMaxFftLength));
    }
  }

  const auto is_finite = [](Iq sample) { return std::isfinite(sample.real()) && std::isfinite(sample.imag()); };
  const auto is_zero = [](Iq sample) { return sample == Iq{}; };
  if (!std::all_of(waveform.samples.begin(), waveform.samples.end(), is_finite)) {
    throw InputError(fmt::format("{}: read as {}, it holds NaN or infinity.", waveform.path, info.format.name()));
  }
  if (std::all_of(waveform.samples.begin(), waveform.samples.end(), is_zero)) {
    throw InputError(fmt::format("{}: its first channel is silent, so it would match nothing.", waveform.path));
  }
}

}  // namespace

void load_waveforms(Settings& settings) {
  for (SearchSettings& search : settings.searches) {
    for (RecordedWaveform& waveform : search.waveforms) {
      try {
        load(waveform, settings.input);
      } catch (const InputError& error) {
        throw InputError(
            fmt::format("{}: search \"{}\": {} {}", search.origin, search.name, search.kind->row_label, error.what()));
      }
    }
  }
}

}  // namespace dechirp
