#include "pipeline/planning/plan.hpp"

#include <fmt/format.h>

#include <cmath>
#include <numbers>

#include "cli/commands.hpp"
#include "cli/throughput.hpp"
#include "config/presets.hpp"
#include "dechirp/error.hpp"
#include "io/recordings/waveforms.hpp"
#include "pipeline/chain_search.hpp"
#include "pipeline/history.hpp"
#include "pipeline/planning/frame_cursor.hpp"
#include "pipeline/planning/history_size.hpp"
#include "pipeline/planning/memory.hpp"
#include "pipeline/planning/steps.hpp"
#include "searches/kinds.hpp"

namespace dechirp {
namespace {

struct PlanOptions {
  ConfigOptions config;
  double seconds = 1;
};

template <class... Args>
void line(std::string_view label, fmt::format_string<Args...> format, Args&&... args) {
  fmt::print("  {:<15}{}\n", label, fmt::format(format, std::forward<Args>(args)...));
}

std::string duration(double seconds) {
  if (seconds >= 1) return fmt::format("{:.3g} s", seconds);
  return seconds >= 1e-3 ? fmt::format("{:.3g} ms", 1e3 * seconds) : fmt::format("{:.3g} us", 1e6 * seconds);
}

void print_band(const SearchPlan& plan) {
  const Passband& band = plan.passband;
  const double center_hz = plan.stream.center_frequency_hz + band.offset_hz;
  line("band", "{:.10g} to {:.10g} Hz, at {:.10g} samples a second", center_hz + band.low_hz, center_hz + band.high_hz,
       band.sample_rate_hz);
}

void print_frames(const SearchPlan& plan) {
  const BankPlan& bank = plan.bank;
  const Passband& band = plan.passband;
  if (plan.decimation() > 1)
    line("decimation", "{}, through {} taps", plan.decimation(), bank.tuner.value().taps.size());
  line("fft_length", "{} ({}, bins of {:.4g} Hz)", bank.length, duration(bank.length / band.sample_rate_hz),
       band.sample_rate_hz / bank.length);
  line("hop", "{} (overlap {:.0f}%)", bank.hop, std::max(0.0, 100 - 100.0 * bank.hop / bank.length));
  if (bank.integrate > 1) {
    line("span", "{} frames ({})", bank.integrate,
         duration(static_cast<double>(bank.span_length()) / band.sample_rate_hz));
  }
}

void print_trials(const SearchPlan& plan) {
  const std::vector<double>& trials = plan.trials;
  const std::string spacing = trials.size() < 2 ? ""
                                                : fmt::format(", {:.6g} apart on average",
                                                              (trials.back() - trials.front()) / (trials.size() - 1));
  const Kind& kind = *plan.settings.kind;
  std::string each =
      plan.labels.empty() ? "" : fmt::format(" for each of {} {}(s)", plan.labels.size(), kind.row_label);
  const auto* phases = std::get_if<QuadraticPhases>(&plan.bank.trials);
  if (phases != nullptr && phases->oversample > 1) each += fmt::format(", at {} frequencies a bin", phases->oversample);
  line("trials", "{}: {:.6g} to {:.6g} {}{}{}", plan.bank.trial_count(), trials.front(), trials.back(),
       std::ranges::find(kind.fields, kind.trial, &Field::name)->unit, spacing, each);
  std::vector<std::string_view> operations;
  for (const Needs& operation : plan.bank.operations()) operations.emplace_back(operation.name);
  line("operations", "{}", fmt::join(operations, " > "));
  line("work", "{:.3g} G {} a second{}",
       1e-9 * trial_samples_per_frame(plan.bank, plan.stream.channels) * plan.passband.sample_rate_hz / plan.bank.hop,
       plan.bank.chain ? plan.bank.chain->work_unit() : "trial-samples", plan.bank.chain ? "" : ", if exhaustive");
}

void print_screen(const SearchPlan& plan) {
  if (!plan.bank.screen) {
    const std::string obstacle = obstacle_to_screening(plan);
    return line("screen", "no, because {}",
                !obstacle.empty() ? obstacle : "it would gain little at this threshold and step between trials");
  }
  const Screen& screen = *plan.bank.screen;
  line("screen", "yes, because it should do about {:.0f}% of the exhaustive work", 100 * screen.work_share);
  line("", "{} segments{}, {} trials to a line and {} to a group", screen.segments(),
       screen.coherent_test ? " tested coherently" : "", screen.line_trials, screen.group_trials());
  line("", "confirms about {:.2g}% of the rows on noise, and at most {} a span", 100 * screen.confirmed_share,
       plan.bank.span_rows());
}

void print_thresholds(const SearchPlan& plan) {
  const std::string aim = plan.settings.threshold_db ? "threshold_db"
                          : plan.settings.threshold_sigma
                              ? "threshold_sigma"
                              : fmt::format("{:g} false alarm(s) an hour", plan.settings.false_alarms_per_hour);
  line("thresholds", "log10_p {:.2f} in each cell, from {}", plan.log_false_alarm / std::numbers::ln10, aim);
  for (const Boxcar& boxcar : plan.bank.boxcars) {
    const double snr_db = 10 * std::log10(boxcar.threshold / (boxcar.width * plan.cell_powers()));
    line("", "snr_db {:5.2f}{}", snr_db,
         plan.bank.boxcars.size() == 1 ? "" : fmt::format(" at width {}", boxcar.width * plan.decimation()));
  }
}

/// From the sample at a detection's index to the last sample that the detection waits for, with no computing time.
void print_latency(const SearchPlan& plan, double sample_rate_hz) {
  const BankPlan& bank = plan.bank;
  const auto span_end = static_cast<double>(FrameCursor(plan, 1).frame_end(bank.integrate - 1));
  const auto after = [&](std::int64_t cell) {
    return duration((span_end - static_cast<double>((plan.span_start(0) + cell) * plan.decimation())) / sample_rate_hz);
  };
  if (bank.rows_are_spectra()) {
    line("least latency", "{} after a detection's index", after(bank.span_length() / 2));
  } else {
    line("least latency", "{} to {} after a detection's index", after(bank.hop - plan.horizon()),
         after(-plan.horizon()));
  }
}

void print_verdict(const Settings& settings, const std::vector<SearchPlan>& plans, double seconds) {
  const Throughput measured = measure_throughput(settings, seconds);
  fmt::print("This machine: {} ({})\n", measured.status.backend, measured.status.device);
  for (std::size_t bank = 0; bank < plans.size(); ++bank) {
    if (plans[bank].role != SearchPlan::Role::detections) continue;
    line("kernels", "{} for \"{}\"", measured.footprint.methods[bank], plans[bank].settings.name);
  }
  // The measurement ran with the least history.
  const std::size_t history_bytes =
      std::max(measured.footprint.history_bytes, buffered_samples(settings.input) * settings.input.sample_bytes());
  line("memory", "{:.1f} MB in the back end, and up to {:.1f} MB of waiting samples",
       1e-6 * measured.footprint.backend_bytes, 1e-6 * history_bytes);
  const bool is_screened =
      std::ranges::any_of(plans, [](const SearchPlan& plan) { return plan.bank.screen.has_value(); });
  const double headroom = measured.samples_per_s / settings.input.sample_rate_hz;
  line("speed", "{:.3g} times real time on noise ({:.3g} G {}trial-samples a second)", headroom,
       1e-9 * measured.trial_samples_per_s, is_screened ? "effective " : "");
  if (headroom >= 1) {
    line("verdict", "keeps up");
  } else {
    line("verdict", "does not keep up; search at most {:.2g}% of these trials, or narrow the band", 100 * headroom);
  }
}

int run_plan(const PlanOptions& options) {
  if (options.seconds < 0) throw InputError("--seconds must not be negative.");
  Settings settings = load_configuration(options.config).settings(search_kinds());
  if (settings.searches.empty()) throw InputError(options.config.name() + ": there is no [[search]].\nAdd one.");
  load_waveforms(settings);
  const std::vector<SearchPlan> plans = plan_searches(settings);
  for (const SearchPlan& plan : plans) {
    if (plan.role != SearchPlan::Role::detections) continue;
    fmt::print("Search \"{}\" ({})\n", plan.settings.name, plan.settings.kind->name);
    print_band(plan);
    if (plan.chain_search) {
      print_trials(plan);
      for (const auto& [label, text] : plan.chain_search->explain(plan)) line(label, "{}", text);
      continue;
    }
    print_frames(plan);
    print_trials(plan);
    print_thresholds(plan);
    print_screen(plan);
    print_latency(plan, settings.input.sample_rate_hz);
  }
  const MemoryLimit limit = machine_memory();
  fmt::print("All searches\n");
  line("host memory", "up to about {}, of the {} that {}", show_bytes(estimate_memory(settings, plans).total()),
       show_bytes(limit.bytes), limit.imposed_by);
  flush_stdout();
  if (options.seconds > 0) print_verdict(settings, plans, options.seconds);
  flush_stdout();
  return kExitDone;
}

}  // namespace

void add_plan(Command& program) {
  Command command = program.subcommand("plan", "Explain a configuration, and measure whether this machine keeps up");
  PlanOptions& options = command.runs(run_plan);
  add_config_options(command, options.config);
  command.option("--stream", options.config.stream, "Which [[stream]] of the configuration, if it has several");
  command.option("--seconds", options.seconds, "How long to measure; 0 only explains");
}

}  // namespace dechirp
