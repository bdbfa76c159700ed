// dechirp::Pipeline for the package's _pipeline.py, which checks arrays, and keeps each pipeline to one call at a time.
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>
#include <spdlog/sinks/base_sink.h>
#include <spdlog/spdlog.h>
#include <unistd.h>

#include <chrono>
#include <map>
#include <mutex>
#include <set>
#include <string_view>
#include <utility>

#include "config/presets.hpp"
#include "dechirp/dechirp.hpp"
#include "dechirp/error.hpp"
#include "io/cutouts/fetch_file.hpp"
#include "io/recordings/file_recording.hpp"
#include "io/sources/memory_source.hpp"
#include "kernels/opencl/opencl.hpp"
#include "library/offline.hpp"
#include "library/shards/merge.hpp"
#include "library/shards/shard_search.hpp"
#include "scan/scan.hpp"
#include "signal/json.hpp"

namespace py = pybind11;

namespace dechirp {
namespace {

/// Keeps the log until Python fetches it, so that none of the engine's threads ever waits for the GIL.
class HeldLog final : public spdlog::sinks::base_sink<std::mutex> {
 public:
  using Lines = std::vector<std::pair<int, std::string>>;

  Lines take() {
    const std::scoped_lock lock(mutex_);
    return std::exchange(lines_, {});
  }

 private:
  /// Python's levels are ten times spdlog's.
  void sink_it_(const spdlog::details::log_msg& line) override {
    lines_.emplace_back(10 * line.level, std::string(line.payload.data(), line.payload.size()));
  }
  void flush_() override {}

  Lines lines_;
};

/// A message may quote a file's name or header, which need not be UTF-8.
py::str decoded(std::string_view text) {
  return py::bytes(text.data(), text.size()).attr("decode")("utf-8", "replace");
}

/// Takes the GIL to run signal handlers and then `check`, but seldom, since another thread may be slow to give it up.
std::function<void()> heed_python(py::handle check) {
  using Clock = std::chrono::steady_clock;
  return [check, due = Clock::now()]() mutable {
    if (Clock::now() < due) return;
    const py::gil_scoped_acquire gil;
    if (PyErr_CheckSignals() != 0) throw py::error_already_set();
    check();
    due = Clock::now() + std::chrono::milliseconds(50);
  };
}

/// Its members but `report` run without the GIL. Detections leave as the lines of `dechirp search`.
class BoundPipeline {
 public:
  BoundPipeline(const ConfigOptions& config, const std::optional<std::string>& recording, py::function check)
      : check_(std::move(check)) {
    const py::gil_scoped_release released;
    pipeline_ = std::make_unique<Pipeline>(config, recording, heed_python(check_));
  }
  /// A forked process has none of the threads that the pipeline would join.
  ~BoundPipeline() {
    if (getpid() != process_) std::ignore = pipeline_.release();
  }
  BoundPipeline(const BoundPipeline&) = delete;
  BoundPipeline& operator=(const BoundPipeline&) = delete;

  std::vector<std::string> push(const py::buffer& samples, const BlockHeader& header) {
    const py::buffer_info bytes = samples.request();
    if (bytes.ndim != 1 || bytes.strides[0] != 1) throw InputError("the samples must be contiguous bytes.");
    const py::gil_scoped_release released;
    const std::span view(static_cast<const std::byte*>(bytes.ptr), static_cast<std::size_t>(bytes.size));
    return lines_of(open().push(view, header));
  }
  std::vector<std::string> end() { return lines_of(open().end()); }
  /// Those of the last call, which may be asked for once.
  std::vector<std::string> signals() {
    std::vector<std::string> lines;
    for (const Signal& signal : open().signals()) lines.push_back(to_json(signal, next_signal_seq_[signal.search]++));
    return lines;
  }
  std::vector<std::string> take_profiles() {
    std::vector<std::string> lines;
    for (const Profile& profile : open().take_profiles()) lines.push_back(to_json(profile, next_profile_++));
    return lines;
  }
  Report report() { return open().report(); }
  void close() { pipeline_.reset(); }

 private:
  Pipeline& open() {
    if (!pipeline_) throw InputError("The Pipeline is closed.");
    return *pipeline_;
  }

  std::vector<std::string> lines_of(const std::vector<Detection>& found) {
    std::vector<std::string> lines;
    lines.reserve(found.size());
    for (const Detection& detection : found) lines.push_back(to_json(detection, next_seq_[detection.search]++));
    return lines;
  }

  py::function check_;
  pid_t process_ = getpid();
  std::unique_ptr<Pipeline> pipeline_;
  std::map<std::string, std::uint64_t> next_seq_;
  std::map<std::string, std::uint64_t> next_signal_seq_;
  std::uint64_t next_profile_ = 0;
};

/// The file of `dechirp search --cutouts`. It keeps the GIL, which keeps HDF5 to one thread.
py::bytes cut_out(const ConfigOptions& config, const std::string& path, const FoundPulse& pulse) {
  const OfflineSearch search(config, path);
  PulseCutter cutter(path, {.claims = search.claims}, search.settings.input);
  return fetch_file(cutter.cut(pulse, search.settings.searches));
}

/// The lines of `dechirp scan`. It runs without the GIL.
std::vector<std::string> scan_lines(Source& source, const ScanSettings& settings, py::handle check) {
  std::vector<std::string> lines;
  const std::function<void()> heed = heed_python(check);
  const auto on_start = [&](const Stream& stream) {
    const SampleFormat stored = source.info().format;
    if (stream.format != stored) spdlog::warn("{}; to read I and Q, give format=\"{}\"", kStereoNotice, stored.name());
  };
  scan_source(source, settings,
              {.on_start = on_start,
               .on_signal = [&](const Finding& finding) { lines.push_back(to_json(finding.signal, lines.size())); },
               .keep_going = [&] { return heed(), true; }});
  return lines;
}

/// `source` is a recording's path as bytes, or else samples in the format.
std::vector<std::string> scan_any(const py::buffer& source, const std::optional<std::string>& format,
                                  std::optional<double> rate_hz, std::optional<double> center_hz,
                                  std::optional<std::uint32_t> channels, double effort, std::uint32_t threads,
                                  const py::function& check) {
  const StreamFacts facts{format ? parse_sample_format(*format) : std::nullopt, rate_hz, center_hz, channels};
  if (format && !facts.format) throw InputError("format must be one of " + sample_format_names() + ".");
  if (rate_hz.value_or(1) <= 0) throw InputError("sample_rate_hz must be above 0.");
  const bool is_path = py::isinstance<py::bytes>(source);
  const py::buffer_info bytes = source.request();
  const auto size = static_cast<std::size_t>(bytes.size);
  const py::gil_scoped_release released;
  if (is_path) {
    const ReadOptions read{.claims = {.forced = facts}};
    const auto recording = open_recording({static_cast<const char*>(bytes.ptr), size}, read);
    return scan_lines(*recording, {effort, threads, may_be_stereo(recording->layout().kind, read.claims)}, check);
  }
  MemorySource array({facts.format.value_or(SampleFormat{}), channels.value_or(1), rate_hz, center_hz},
                     {{.samples = {static_cast<const std::byte*>(bytes.ptr), size}}});
  return scan_lines(array, {effort, threads}, check);
}

/// Returns the shard's part.
py::bytes search_shard(const ShardOrder& order, const py::function& check) {
  std::string part;
  {
    const py::gil_scoped_release released;
    ShardSearch shard(order);
    shard.whole().keep_going = heed_python(check);
    shard.write_part([&part](const std::string& line) { part.append(line).push_back('\n'); });
  }
  return part;
}

std::vector<py::bytes> recording_files(const std::string& path) {
  std::set<std::string> files;
  {
    const py::gil_scoped_release released;
    files = files_of_recording(path);
  }
  return {files.begin(), files.end()};
}

/// Returns the lines of `dechirp merge`.
std::vector<std::string> merge_parts(const std::vector<std::string>& paths, const std::vector<std::string>& compute,
                                     bool signals, const py::function& check) {
  struct Lines final : ResultSink {
    void on_detection(const Detection& found) override {
      if (!are_signals) lines.push_back(to_json(found, next_seq[found.search]++));
    }
    void on_signal(const Signal& found) override {
      if (are_signals && !found.open) lines.push_back(to_json(found, next_seq[found.search]++));
    }
    void on_event(const Event& event) override { log_search_event(event); }

    bool are_signals = false;
    std::map<std::string, std::uint64_t> next_seq;
    std::vector<std::string> lines;
  } sink;
  sink.are_signals = signals;
  const py::gil_scoped_release released;
  Merge merge(paths, {.compute = compute});
  merge.whole().keep_going = heed_python(check);
  merge.replay(sink);
  return std::move(sink.lines);
}

/// For each that can run the kernels: its index in `dechirp devices`, and whether it is a GPU.
std::vector<std::pair<std::size_t, bool>> fit_devices() {
  std::vector<std::pair<std::size_t, bool>> fit;
  try {
    const std::vector<OpenClDevice> devices = opencl_devices();
    for (std::size_t index = 0; index < devices.size(); ++index) {
      if (devices[index].unfit.empty()) fit.emplace_back(index, devices[index].is_gpu);
    }
  } catch (const BackendError&) {
    // The search says why there is none.
    return {};
  }
  return fit;
}

void define_shards(py::module_& module) {
  using namespace py::literals;
  using Text = const std::string&;
  module.def("fit_devices", fit_devices, py::call_guard<py::gil_scoped_release>());
  module.def("files_of_recording", recording_files, "path"_a);
  module.def("merge_parts", merge_parts, "paths"_a, "compute"_a, "signals"_a, "check"_a);
  module.def(
      "search_shard",
      [](Text file, Text preset, Text toml, const std::vector<std::string>& overrides, Text stream, Text recording,
         Text share, Text by, const py::function& check) {
        return search_shard({{file, preset, toml, overrides, stream}, recording, {}, parse_shard(share, by)}, check);
      },
      "file"_a, "preset"_a, "toml"_a, "overrides"_a, "stream"_a, "recording"_a, "share"_a, "by"_a, "check"_a);
}

void translate(std::exception_ptr thrown) {
  try {
    std::rethrow_exception(std::move(thrown));
  } catch (const InputError& error) {
    PyErr_SetObject(PyExc_ValueError, decoded(error.what()).ptr());
  }
}

void define(py::module_& module) {
  using namespace py::literals;
  using Text = const std::string&;
  using WithoutGil = py::call_guard<py::gil_scoped_release>;

  py::register_local_exception_translator(translate);
  const auto log = std::make_shared<HeldLog>();
  spdlog::set_default_logger(std::make_shared<spdlog::logger>("dechirp", log));
  module.def("take_log", [log] {
    py::list lines;
    for (const auto& [level, text] : log->take()) lines.append(py::make_tuple(level, decoded(text)));
    return lines;
  });
  define_shards(module);
  module.def("preset_text", preset_text, "name"_a);
  module.def("scan", scan_any, "source"_a, "format"_a, "sample_rate_hz"_a, "center_frequency_hz"_a, "channels"_a,
             "effort"_a, "threads"_a, "check"_a);
  module.def(
      "cut_out",
      [](Text file, Text toml, const std::vector<std::string>& overrides, Text recording, Text search,
         std::int64_t epoch, std::int64_t index, std::int64_t width, std::optional<std::int64_t> time_ns, double dm,
         double sigma, double reference_hz) {
        return cut_out({file, "", toml, overrides}, recording,
                       {search, epoch, index, width, time_ns, dm, sigma, reference_hz});
      },
      "file"_a, "toml"_a, "overrides"_a, "recording"_a, "search"_a, "epoch"_a, "index"_a, "width"_a, "time_ns"_a,
      "dm"_a, "sigma"_a, "reference_frequency_hz"_a);

  py::class_<BoundPipeline>(module, "Pipeline")
      .def(py::init([](Text file, Text preset, Text toml, const std::vector<std::string>& overrides, Text stream,
                       const std::optional<std::string>& recording, py::function check) {
             const ConfigOptions config{file, preset, toml, overrides, stream};
             return std::make_unique<BoundPipeline>(config, recording, std::move(check));
           }),
           "file"_a, "preset"_a, "toml"_a, "overrides"_a, "stream"_a, "recording"_a, "check"_a)
      .def(
          "push",
          [](BoundPipeline& self, const py::buffer& samples, std::optional<std::int64_t> index,
             std::optional<std::int64_t> time_ns, std::optional<double> center_hz) {
            return self.push(samples, {index, time_ns, center_hz});
          },
          "samples"_a, "index"_a, "time_ns"_a, "center_frequency_hz"_a)
      .def("end", &BoundPipeline::end, WithoutGil())
      .def("signals", &BoundPipeline::signals, WithoutGil())
      .def("take_profiles", &BoundPipeline::take_profiles, WithoutGil())
      .def("close", &BoundPipeline::close, WithoutGil())
      .def("report", [](BoundPipeline& self) {
        const Report report = self.report();
        return py::dict(
            "format"_a = report.format, "channels"_a = report.channels, "backend"_a = report.backend,
            "device"_a = decoded(report.device), "samples_received"_a = report.samples_received,
            "samples_processed"_a = report.samples_processed, "samples_dropped"_a = report.samples_dropped,
            "samples_pending"_a = report.samples_pending, "samples_lost"_a = report.samples_lost,
            "peaks_overflowed"_a = report.peaks_overflowed, "detections_capped"_a = report.detections_capped,
            "confirmations_skipped"_a = report.confirmations_skipped,
            "frequency_channels"_a = report.frequency_channels, "signals_cut_short"_a = report.signals_cut_short);
      });
}

}  // namespace
}  // namespace dechirp

PYBIND11_MODULE(_dechirp, module) { dechirp::define(module); }
