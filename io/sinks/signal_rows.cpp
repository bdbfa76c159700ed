#include "io/sinks/signal_rows.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <vector>

#include "io/recordings/utc.hpp"
#include "io/sinks/detection_rows.hpp"
#include "io/sinks/file_series.hpp"
#include "searches/kinds.hpp"
#include "signal/json.hpp"

namespace dechirp {
namespace {

/// Whatever any kind's signals may have as `values`. Kinds that share a name share its column.
const std::vector<std::string_view>& signal_value_columns() {
  static const std::vector<std::string_view> kColumns = [] {
    std::vector<std::string_view> names{"time_s"};
    for (const Kind* kind : search_kinds()) {
      for (const std::span<const Field> fields : {kind->fields, kind->signal_fields}) {
        for (const Field& field : fields) {
          if (!is_common_signal_key(field.name) && std::ranges::count(names, field.name) == 0)
            names.push_back(field.name);
        }
      }
    }
    return names;
  }();
  return kColumns;
}

std::string optional_cell(const auto& value) { return value ? fmt::to_string(*value) : ""; }

}  // namespace

std::string signal_csv_heading() {
  return fmt::format(
      "format_version,search,stream,id,class,open,epoch,index,samples,time_ns,utc,start_s,duration_s,frequency_hz,"
      "bandwidth_hz,rate_hz_per_s,period_s,count,snr_db,sigma,log10_p,detections,{}\n",
      fmt::join(signal_value_columns(), ","));
}

std::string signal_csv_row(const Signal& signal) {
  std::string row = fmt::format("{},{},{},{},{},{},{},{},{},{},{}", kStoredFormatVersion, csv_cell(signal.search),
                                csv_cell(signal.stream), signal.id, csv_cell(signal.class_name), signal.open,
                                signal.epoch, signal.index, signal.samples, optional_cell(signal.time_ns),
                                signal.time_ns ? iso_timestamp(*signal.time_ns) : "");
  row += fmt::format(",{},{},{},{},{},{},{},{},{},{},{}", signal.start_s, signal.duration_s, signal.frequency_hz,
                     signal.bandwidth_hz, optional_cell(signal.rate_hz_per_s), optional_cell(signal.period_s),
                     optional_cell(signal.count), signal.snr_db, signal.sigma, signal.log10_p, signal.detections);
  for (const std::string_view column : signal_value_columns()) {
    const FieldValue* value = signal.find(column);
    row += ',' + (value != nullptr ? csv_cell(*value) : "");
  }
  return row + '\n';
}

}  // namespace dechirp
