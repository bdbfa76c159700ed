// Holds each back end's channeliser against the definition, worked out term by term.

#include "kernels/host/channeliser.hpp"

#include <gtest/gtest.h>

#include <cstring>
#include <functional>
#include <map>
#include <numbers>
#include <random>

#include "kernels/host/front_end.hpp"
#include "kernels/opencl/channeliser.hpp"
#include "kernels/operations/line_bank.hpp"
#include "kernels/simd/kernels.hpp"

namespace dechirp::test {
namespace {

using Wide = std::complex<double>;
/// [branch][channel] of each spectrum.
using Spectra = std::map<std::int64_t, std::vector<float>>;

struct Filterbank {
  std::string name;
  InputPlan input;
  Channeliser channeliser;
  std::int64_t spectra = 30;
};

/// Noise that starts where positions pass 32 bits, and has a gap that is longer than any ring.
class Voltages {
 public:
  explicit Voltages(const Filterbank& bank) : input_(bank.input), channeliser_(bank.channeliser) {
    const std::int64_t spectrum = std::int64_t{channeliser_.length} * channeliser_.average;
    first_output = ((std::int64_t{1} << 32) / spectrum - 3) * channeliser_.average;
    start = first_output * channeliser_.length - channeliser_.reach();
    gap_start = start + bank.spectra * spectrum + 2 * channeliser_.reach() + 1;
    gap_end = gap_start + 5 * channeliser_.reach() + 3 * input_.slot_samples;
    end = gap_end + gap_start - start;
    std::mt19937 random(7);
    std::normal_distribution<float> noise(0, 20);
    values_.resize((end - start) * input_.values());
    for (Iq& value : values_) value = {noise(random), noise(random)};
    bytes.resize(values_.size() * input_.format.bytes());
    pack(input_.format, values_, bytes);
    unpack(input_.format, bytes, values_);
    for (BranchFilter& filter : channeliser_.branches) {
      for (std::uint32_t i = 0; i < filter.taps * channeliser_.channels; ++i)
        filter.values.emplace_back(noise(random) / 50, noise(random) / 50);
    }
    const auto lines = std::make_shared<LineBank>();
    lines->spectra = 1;
    plan = {input_, {{.chain = lines, .channeliser = std::make_shared<Channeliser>(channeliser_)}}};
  }

  [[nodiscard]] double power(std::int64_t spectrum, std::size_t branch, std::uint32_t channel) const {
    const BranchFilter& filter = channeliser_.branches[branch];
    double sum = 0;
    for (std::int64_t m = spectrum * channeliser_.average; m < (spectrum + 1) * channeliser_.average; ++m) {
      // All branches stop where the longest filter meets the gap.
      const std::int64_t last = m * channeliser_.length + channeliser_.reach();
      if (gap_start <= last && last < gap_end) return NAN;
      for (std::uint32_t input = 0; input < input_.channels; ++input) {
        Wide output = filter.taps == 0 ? voltage(m, input, channel) : 0;
        for (std::uint32_t j = 0; j < filter.taps; ++j)
          output += Wide(filter.values[j * channeliser_.channels + channel]) *
                    voltage(m - filter.behind() + j, input, channel);
        sum += std::norm(output);
      }
    }
    return sum;
  }

  BackendPlan plan;
  std::vector<std::byte> bytes;
  std::int64_t first_output, start, gap_start, gap_end, end;

 private:
  [[nodiscard]] Wide voltage(std::int64_t block, std::uint32_t input, std::uint32_t channel) const {
    const std::int64_t length = channeliser_.length;
    const std::uint32_t coarse = (channeliser_.first_channel + channel) / length;
    const std::uint32_t place = channeliser_.coarse_descend ? channeliser_.coarse_channels - 1 - coarse : coarse;
    const std::int64_t bin = (channeliser_.first_channel + channel) % length - length / 2;
    Wide sum;
    for (std::int64_t i = 0; i < std::ssize(prototype_); ++i) {
      const std::int64_t n = block * length - length * (channeliser_.taps - 1) / 2 + i;
      if (gap_start <= n && n < gap_end) return NAN;
      const Wide x = values_.at(((n - start) * input_.channels + input) * channeliser_.coarse_channels + place);
      sum +=
          double{prototype_[i]} * (input_.conjugate ? std::conj(x) : x) *
          std::polar(1.0, -2 * std::numbers::pi * static_cast<double>(bin * i % length) / static_cast<double>(length));
    }
    return sum;
  }

  InputPlan input_;
  Channeliser channeliser_;
  std::vector<float> prototype_ = channeliser_.prototype();
  std::vector<Iq> values_;
};

/// Cuts the stream into jobs at random, and after each of them reads the spectra that it has completed.
Spectra run_jobs(const Voltages& voltages, std::uint32_t seed,
                 const std::function<void(const Job&, std::span<const std::byte>)>& submit,
                 const std::function<void(std::int64_t, std::size_t, std::span<float>)>& read) {
  const InputPlan& input = voltages.plan.input;
  const Channeliser& channeliser = *voltages.plan.banks[0].channeliser;
  std::mt19937 random(seed);
  Spectra spectra;
  std::int64_t output = voltages.first_output;
  for (std::int64_t position = voltages.start; position < voltages.end;) {
    const bool missing = voltages.gap_start <= position && position < voltages.gap_end;
    const std::int64_t edge = position < voltages.gap_start ? voltages.gap_start
                              : missing                     ? voltages.gap_end
                                                            : voltages.end;
    const std::int64_t wanted = random() % 2 == 0 ? input.slot_samples : 1 + random() % input.slot_samples;
    const auto samples = static_cast<std::uint32_t>(std::min(wanted, edge - position));
    const std::int64_t end = std::max(output, (position + samples - channeliser.reach() - 1) / channeliser.length + 1);
    submit({position,
            samples,
            missing,
            {{.restart = position == voltages.start,
              .first_tuned = output,
              .tuned = static_cast<std::uint32_t>(end - output)}}},
           std::span(voltages.bytes)
               .subspan((position - voltages.start) * input.sample_bytes(), samples * input.sample_bytes()));
    for (std::int64_t s = output / channeliser.average; s < end / channeliser.average; ++s) {
      spectra[s].resize(channeliser.branches.size() * channeliser.channels);
      for (std::size_t b = 0; b < channeliser.branches.size(); ++b)
        read(s, b, std::span(spectra[s]).subspan(b * channeliser.channels, channeliser.channels));
    }
    position += samples;
    output = end;
  }
  return spectra;
}

template <class Real>
Spectra run_on_host(const Voltages& voltages, std::uint32_t seed, std::size_t threads = 1,
                    FilterTile filter = nullptr) {
  FrontEnd<Real> front_end(voltages.plan);
  HostChanneliser<Real> channeliser(voltages.plan, 0, front_end.voltages(), threads, filter);
  const auto submit = [&](const Job& job, std::span<const std::byte> slot) {
    for (std::size_t piece = 0; piece < front_end.pieces(job); ++piece) front_end.unpack(job, slot, piece);
    channeliser.accept(0, job);
    for (std::size_t step = 0; step < HostChanneliser<Real>::kSteps; ++step) {
      for (std::size_t task = channeliser.task_count(0, step); task-- > 0;) channeliser.run_task(0, step, task);
    }
  };
  return run_jobs(voltages, seed, submit, [&](std::int64_t spectrum, std::size_t branch, std::span<float> powers) {
    std::ranges::copy((*channeliser.spectra()[branch])[spectrum], powers.begin());
  });
}

void expect_definition(const Voltages& voltages, const Spectra& spectra) {
  const std::uint32_t channels = voltages.plan.banks[0].channeliser->channels;
  std::size_t finite = 0;
  std::size_t missing = 0;
  for (const auto& [spectrum, powers] : spectra) {
    for (std::size_t i = spectrum % 3; i < powers.size(); i += 1 + powers.size() / 12) {
      const double expected = voltages.power(spectrum, i / channels, i % channels);
      ASSERT_EQ(std::isnan(powers[i]), std::isnan(expected)) << "spectrum " << spectrum << ", value " << i;
      ++(std::isnan(expected) ? missing : finite);
      if (std::isnan(expected)) continue;
      ASSERT_NEAR(powers[i], expected, 1e-4 * (expected + 800)) << "spectrum " << spectrum << ", value " << i;
    }
  }
  EXPECT_GT(finite, 20U);
  EXPECT_GT(missing, 0U);
}

void expect_same_bits(const Spectra& one, const Spectra& other) {
  const auto is_same = [](float a, float b) { return a == b || (std::isnan(a) && std::isnan(b)); };
  ASSERT_EQ(one.size(), other.size());
  for (const auto& [spectrum, powers] : one)
    ASSERT_TRUE(std::ranges::equal(powers, other.at(spectrum), is_same)) << "spectrum " << spectrum;
}

class Channelising : public testing::TestWithParam<Filterbank> {};

TEST_P(Channelising, OnTheHostFollowsTheDefinitionHoweverTheStreamIsCut) {
  const Voltages voltages(GetParam());
  expect_definition(voltages, run_on_host<double>(voltages, 1));
  for (const simd::Kernels* kernels : simd::supported_kernels()) {
    SCOPED_TRACE(kernels->target);
    const Spectra spectra = run_on_host<float>(voltages, 2, 3, kernels->filter_tile);
    expect_definition(voltages, spectra);
    expect_same_bits(spectra, run_on_host<float>(voltages, 3, 1, kernels->filter_tile));
  }
}

TEST_P(Channelising, OnOpenClFollowsTheDefinitionHoweverTheStreamIsCut) {
  // Batches this small cut most jobs up.
  opencl::Device device({.batch_bytes = 4096});
  const Voltages voltages(GetParam());
  const InputPlan& input = voltages.plan.input;
  opencl::FrontEnd front_end(device, voltages.plan, 1);
  opencl::DeviceChanneliser channeliser(device, voltages.plan, 0, front_end.source(0));
  const cl::Buffer wire = device.filled(input.slot_samples * input.sample_bytes() / 4 + 2, 0U);
  const cl::Buffer summary = device.filled(1, 0U);
  channeliser.warm_up();
  const auto submit = [&](const Job& job, std::span<const std::byte> slot) {
    device.queue().enqueueWriteBuffer(wire, CL_TRUE, 0, slot.size(), slot.data());
    front_end.unpack(std::array{front_end.packed({.job = &job}, wire, 0)}, 0, summary);
    channeliser.enqueue(job);
  };
  const auto read = [&](std::int64_t spectrum, std::size_t branch, std::span<float> powers) {
    const opencl::DeviceSpectra& ring = *channeliser.spectra()[branch];
    device.queue().enqueueReadBuffer(ring.values, CL_TRUE, ring.place_of(spectrum) * powers.size_bytes(),
                                     powers.size_bytes(), powers.data());
  };
  const Spectra spectra = run_jobs(voltages, 4, submit, read);
  expect_definition(voltages, spectra);
  expect_same_bits(spectra, run_jobs(voltages, 5, submit, read));
}

const std::vector<Filterbank> kFilterbanks{
    {"Branches",
     {.format = {Component::i8}, .channels = 2, .slot_samples = 1500},
     {.length = 32, .average = 3, .taps = 4, .first_channel = 5, .channels = 21, .branches = {{}, {12}, {4}}},
     16},
    {"Coarse",
     {.format = {Component::i16}, .channels = 2, .conjugate = true, .slot_samples = 60, .frequency_channels = 19},
     {.length = 5,
      .average = 2,
      .taps = 2,
      .coarse_channels = 19,
      .coarse_descend = true,
      .first_channel = 7,
      .channels = 86,
      .branches = {{8}, {}}},
     4},
    {"Detected",
     {.slot_samples = 333, .frequency_channels = 3},
     {.average = 100, .coarse_channels = 3, .channels = 3, .branches = {{}, {4}}},
     8},
    {"LongAndReal",
     {.format = {Component::u8, false}, .slot_samples = 3000},
     {.length = 4096, .first_channel = 2049, .channels = 2047},
     3}};

INSTANTIATE_TEST_SUITE_P(Filterbanks, Channelising, testing::ValuesIn(kFilterbanks),
                         [](const auto& one) { return one.param.name; });

/// The share of a tone's power that falls in a channel so far from it.
double response(const Channeliser& channeliser, double channels) {
  Wide sum;
  for (std::size_t i = 0; const double weight : channeliser.prototype())
    sum += weight * std::polar(1.0, 2 * std::numbers::pi * channels * static_cast<double>(i++) / channeliser.length);
  return std::norm(sum) / channeliser.length;
}

TEST(Prototype, KeepsATonesPowerWhereverItLiesAndLeaksNoneOfIt) {
  for (const std::uint32_t taps : {4, 16}) {
    const Channeliser channeliser{.length = 45, .taps = taps};
    for (int step = 0; step <= 10; ++step) {
      const double offset = step / 20.0;
      EXPECT_NEAR(response(channeliser, offset) + response(channeliser, 1 - offset), 1, 0.04) << taps << ", " << offset;
      EXPECT_LT(response(channeliser, 1.5 + offset), 1e-6) << taps << ", " << offset;
    }
  }
}

}  // namespace
}  // namespace dechirp::test
