#include "dumps/dump_data.hpp"

#include <algorithm>
#include <cmath>

#include "io/recordings/sigproc_header.hpp"
#include "signal/mjd.hpp"

namespace dechirp {
namespace {

constexpr std::size_t kDumpStepBytes = 4 << 20;
constexpr std::int64_t kSpectraInFiller = 256;

std::string filterbank_header(const Dump& dump, const Stream& stored) {
  const FrequencyChannels& channels = stored.spectra.value();
  const std::optional<std::int64_t> start_ns = dump.excerpts.front().time_ns;
  const std::string& source = stored.observation.source;
  return SigprocHeader()
      .text("source_name", source.empty() ? "unknown" : source)
      .text("rawdatafile", "dechirp_dump")
      .pointing(stored.observation)
      .whole("data_type", 1)
      .whole("barycentric", 0)
      .real("fch1", channels.first_frequency_hz / 1e6)
      .real("foff", channels.step_hz / 1e6)
      .whole("nchans", static_cast<std::int32_t>(channels.count))
      .whole("nbits", static_cast<std::int32_t>(8 * stored.format.bytes()))
      .whole("nifs", static_cast<std::int32_t>(stored.channels))
      .real("tstart", start_ns ? mjd_of(*start_ns) : 0)
      .real("tsamp", 1 / stored.sample_rate_hz)
      .finish();
}

}  // namespace

DumpData::DumpData(const Dump& dump) : dump_(dump), stored_(dump.settings->input) {
  if (!stored_.carries_powers() || stored_.channels > 2) return;
  if (stored_.format.component != Component::u8) stored_.format.component = Component::f32;
  header_ = filterbank_header(dump, stored_);
}

std::uint64_t DumpData::bytes() const {
  const std::int64_t spanned =
      dump_.excerpts.back().index + dump_.excerpts.back().samples - dump_.excerpts.front().index;
  return header_bytes() + dump_.samples() * stored_.sample_bytes() + filler_bytes(spanned - dump_.samples());
}

std::vector<float> DumpData::powers_in(const Excerpt& excerpt, std::int64_t sample) const {
  const Stream& input = dump_.settings->input;
  std::vector<Iq> values(input.sample_bytes() / input.format.bytes());
  unpack(input.format, {excerpt.bytes.get() + sample * input.sample_bytes(), input.sample_bytes()}, values);
  const float zero = input.format.component == Component::u8 ? kU8Zero : 0;
  std::vector<float> powers(values.size());
  std::ranges::transform(values, powers.begin(), [zero](Iq value) { return value.real() + zero; });
  return powers;
}

void DumpData::fill_gap(std::size_t next_excerpt, const Write& write) const {
  const Excerpt& before = dump_.excerpts[next_excerpt - 1];
  const std::int64_t missing = dump_.excerpts[next_excerpt].index - before.index - before.samples;
  if (missing == 0) return;
  std::vector<float> means(stored_.sample_bytes() / stored_.format.bytes());
  std::int64_t count = 0;
  for (std::size_t place = next_excerpt; place > 0 && count < kSpectraInFiller; --place) {
    const Excerpt& excerpt = dump_.excerpts[place - 1];
    for (std::int64_t sample = excerpt.samples; sample > 0 && count < kSpectraInFiller; --sample) {
      const std::vector<float> powers = powers_in(excerpt, sample - 1);
      ++count;
      for (std::size_t i = 0; i < means.size(); ++i) {
        if (std::isfinite(powers[i])) means[i] += (powers[i] - means[i]) / static_cast<float>(count);
      }
    }
  }
  std::vector<std::uint8_t> rounded(stored_.format.component == Component::u8 ? means.size() : 0);
  for (std::size_t i = 0; i < rounded.size(); ++i) rounded[i] = static_cast<std::uint8_t>(std::lround(means[i]));
  for (std::int64_t done = 0; done < missing; ++done) {
    write(rounded.empty() ? std::as_bytes(std::span(means)) : std::as_bytes(std::span(rounded)));
  }
}

void DumpData::write(const Write& write) const {
  const Stream& input = dump_.settings->input;
  // A spectrum may be a few bytes, which are not worth a call to the system.
  std::vector<std::byte> gathered;
  const Write gather = [&](std::span<const std::byte> bytes) {
    gathered.insert(gathered.end(), bytes.begin(), bytes.end());
    if (gathered.size() < kDumpStepBytes) return;
    write(gathered);
    gathered.clear();
  };
  gather(std::as_bytes(std::span(header_)));
  for (std::size_t place = 0; place < dump_.excerpts.size(); ++place) {
    const Excerpt& excerpt = dump_.excerpts[place];
    if (place > 0 && is_filterbank()) fill_gap(place, gather);
    if (stored_.format != input.format) {
      for (std::int64_t sample = 0; sample < excerpt.samples; ++sample) {
        const std::vector<float> powers = powers_in(excerpt, sample);
        gather(std::as_bytes(std::span(powers)));
      }
      continue;
    }
    write(gathered);
    gathered.clear();
    const std::span bytes(excerpt.bytes.get(), excerpt.samples * input.sample_bytes());
    for (std::size_t done = 0; done < bytes.size(); done += kDumpStepBytes) {
      write(bytes.subspan(done, std::min(kDumpStepBytes, bytes.size() - done)));
    }
  }
  write(gathered);
}

}  // namespace dechirp
