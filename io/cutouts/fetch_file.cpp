#include "io/cutouts/fetch_file.hpp"

#include <fmt/core.h>

#include <array>
#include <cmath>
#include <filesystem>
#include <limits>
#include <nlohmann/json.hpp>
#include <numbers>
#include <stdexcept>

#include "io/recordings/hdf5.hpp"
#include "io/recordings/utc.hpp"
#include "signal/mjd.hpp"

namespace dechirp {
namespace {

constexpr double kUnknown = std::numeric_limits<double>::quiet_NaN();

template <class Status>
Status checked(Status status) {
  if (status < 0) throw std::runtime_error("HDF5 could not make a cut-out's file in memory");
  return status;
}

/// Readers decode texts as UTF-8, which a file's name or header need not be.
std::string as_utf8(const std::string& text) {
  return nlohmann::json::parse(nlohmann::json(text).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace));
}

/// In the types that h5py gives Python's values.
class Attributes {
 public:
  explicit Attributes(hid_t object) : object_(object) {}

  void real(const char* name, double value) const { write(name, H5T_NATIVE_DOUBLE, &value); }
  void whole(const char* name, std::int64_t value) const { write(name, H5T_NATIVE_INT64, &value); }
  void text(const char* name, const std::string& value) const {
    const std::string valid = as_utf8(value);
    texts(name, std::array{valid.c_str()}, false);
  }
  void texts(const char* name, std::span<const char* const> values, bool is_list = true) const {
    const Hdf5Id type(checked(H5Tcopy(H5T_C_S1)));
    checked(H5Tset_size(type, H5T_VARIABLE));
    checked(H5Tset_cset(type, H5T_CSET_UTF8));
    write(name, type, values.data(), is_list ? values.size() : 0);
  }
  void flags(const char* name, std::span<const std::uint8_t> values) const {
    const Hdf5Id type(checked(H5Tenum_create(H5T_NATIVE_INT8)));
    for (const std::int8_t value : std::array<std::int8_t, 2>{0, 1})
      checked(H5Tenum_insert(type, value == 0 ? "FALSE" : "TRUE", &value));
    write(name, type, values.data(), values.size());
  }

 private:
  /// A `count` of 0 makes a scalar.
  void write(const char* name, hid_t type, const void* values, hsize_t count = 0) const {
    const Hdf5Id space(checked(count == 0 ? H5Screate(H5S_SCALAR) : H5Screate_simple(1, &count, nullptr)));
    const Hdf5Id attribute(checked(H5Acreate2(object_, name, type, space, H5P_DEFAULT, H5P_DEFAULT)));
    checked(H5Awrite(attribute, type, values));
  }

  hid_t object_;
};

void write_plane(hid_t file, const char* name, const std::vector<float>& plane,
                 const std::array<const char*, 2>& axes) {
  const std::array<hsize_t, 2> shape{kCutoutSize, kCutoutSize};
  const Hdf5Id space(checked(H5Screate_simple(2, shape.data(), nullptr)));
  const Hdf5Id set(checked(H5Dcreate2(file, name, H5T_IEEE_F32LE, space, H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT)));
  checked(H5Dwrite(set, H5T_NATIVE_FLOAT, H5S_ALL, H5S_ALL, H5P_DEFAULT, plane.data()));
  Attributes(set).texts("DIMENSION_LABELS", axes);
}

/// Of index 0. A stream without UTC counts from 1970.
std::int64_t start_ns(const Cutout& cutout) {
  const long double since_s = static_cast<long double>(cutout.pulse.index) / cutout.stream.sample_rate_hz;
  return seconds_after(cutout.pulse.time_ns, -since_s).value_or(0);
}

void describe_pointing(const Attributes& attributes, const Observation& observation) {
  constexpr double kRadians = std::numbers::pi / 180;
  // The galaxy's north pole in J2000, and the galactic longitude of the celestial one.
  constexpr double kPoleRa = 192.85948 * kRadians;
  constexpr double kPoleDec = 27.12825 * kRadians;
  constexpr double kPoleLongitudeDeg = 122.93192;
  const double ra = observation.ra_deg.value_or(kUnknown) * kRadians - kPoleRa;
  const double dec = observation.dec_deg.value_or(kUnknown) * kRadians;
  const double x = std::sin(dec) * std::cos(kPoleDec) - std::cos(dec) * std::sin(kPoleDec) * std::cos(ra);
  const double y = std::cos(dec) * std::sin(ra);
  const double z = std::sin(dec) * std::sin(kPoleDec) + std::cos(dec) * std::cos(kPoleDec) * std::cos(ra);
  attributes.text("source_name", observation.source.empty() ? "unknown" : observation.source);
  attributes.text("telescope", observation.telescope.empty() ? "unknown" : observation.telescope);
  attributes.real("ra_deg", observation.ra_deg.value_or(kUnknown));
  attributes.real("dec_deg", observation.dec_deg.value_or(kUnknown));
  attributes.real("gl", std::fmod(kPoleLongitudeDeg - std::atan2(y, x) / kRadians + 360, 360));
  attributes.real("gb", std::atan2(z, std::hypot(x, y)) / kRadians);
}

void describe_recording(const Attributes& attributes, const Cutout& cutout) {
  const std::filesystem::path path = cutout.path;
  const std::string name = as_utf8(cutout.path);
  attributes.texts("filelist", std::array{name.c_str()});
  attributes.text("filename", name);
  attributes.text("basename", path.stem());
  attributes.text("format", path.has_extension() ? path.extension().string().substr(1) : "");
  constexpr std::array kTypes{"float32", "int16", "int8", "uint8"};
  const Component component = cutout.stream.format.component;
  attributes.text("dtype", kTypes.at(static_cast<std::size_t>(component)));
  const auto bits = static_cast<std::int64_t>(8 * SampleFormat{component, false}.bytes());
  for (const char* key : {"nbits", "native_nbits"}) attributes.whole(key, bits);
  attributes.whole("npol", 1);
  attributes.text("poln_order", "I");
  attributes.real("tstart", mjd_of(start_ns(cutout)));
  attributes.text("tstart_utc", iso_timestamp(start_ns(cutout)).substr(0, sizeof "2026-03-01T12:30:05.000" - 1));

  const FrequencyChannels& channels = cutout.channels;
  attributes.real("fch1", channels.first_frequency_hz / 1e6);
  attributes.real("bw", channels.count * channels.step_hz / 1e6);
  attributes.real("center_freq", channels.middle_hz() / 1e6);
  for (const char* key : {"foff", "native_foff"}) attributes.real(key, channels.step_hz / 1e6);
  for (const char* key : {"nchans", "native_nchans"}) attributes.whole(key, channels.count);
  for (const char* key : {"tsamp", "native_tsamp"}) attributes.real(key, cutout.spectrum_s);
  for (const char* key : {"nspectra", "native_nspectra"}) attributes.whole(key, cutout.recorded_spectra);
  for (const char* key : {"time_decimation_factor", "frequency_decimation_factor"}) attributes.whole(key, 1);
}

void describe_candidate(const Attributes& attributes, const Cutout& cutout) {
  attributes.text("cand_id", candidate_name(cutout));
  attributes.real("tcand", cutout.time_s);
  attributes.real("dm", cutout.pulse.dm);
  attributes.real("snr", cutout.pulse.sigma);
  attributes.whole("width", cutout.width);
  // Neither optimised nor classified.
  for (const char* key : {"dm_opt", "snr_opt", "label"}) attributes.whole(key, -1);
  attributes.flags("kill_mask", cutout.masked);
  attributes.flags("rfi_mask", std::array<std::uint8_t, 1>{});
  attributes.text("search", cutout.pulse.search);
  attributes.whole("epoch", cutout.pulse.epoch);
  attributes.whole("index", cutout.pulse.index);
}

}  // namespace

std::string candidate_name(const Cutout& cutout) {
  return fmt::format("cand_tstart_{:.12f}_tcand_{:.7f}_dm_{:.5f}_snr_{:.5f}", mjd_of(start_ns(cutout)), cutout.time_s,
                     cutout.pulse.dm, cutout.pulse.sigma);
}

std::string fetch_file(const Cutout& cutout) {
  silence_hdf5();
  const Hdf5Id creation(checked(H5Pcreate(H5P_FILE_CREATE)));
  // Only then may an attribute pass 64 KiB, as the mask of a wide band does.
  checked(H5Pset_attr_creation_order(creation, H5P_CRT_ORDER_TRACKED));
  const Hdf5Id access(checked(H5Pcreate(H5P_FILE_ACCESS)));
  checked(H5Pset_fapl_core(access, 1 << 20, false));
  // HDF5 first looks for a file of this name, and none can lie under a device.
  const Hdf5Id file(checked(H5Fcreate("/dev/null/cutout", H5F_ACC_TRUNC, creation, access)));

  const Attributes attributes(file);
  describe_candidate(attributes, cutout);
  describe_pointing(attributes, cutout.stream.observation);
  describe_recording(attributes, cutout);
  write_plane(file, "data_freq_time", cutout.frequency_time, {"time", "frequency"});
  write_plane(file, "data_dm_time", cutout.dm_time, {"dm", "time"});

  checked(H5Fflush(file, H5F_SCOPE_GLOBAL));
  std::string bytes(checked(H5Fget_file_image(file, nullptr, 0)), '\0');
  checked(H5Fget_file_image(file, bytes.data(), bytes.size()));
  return bytes;
}

}  // namespace dechirp
