#include "io/recordings/readers/readers.hpp"

#include <spdlog/spdlog.h>

#include <filesystem>
#include <utility>

#include "io/recordings/readers/file_name.hpp"

namespace dechirp {
namespace {

ContainerPtr open_sigmf_pair(ByteStream meta, const ReadOptions& options, const OpenFile& open_file) {
  const std::filesystem::path folder = std::filesystem::path(meta.name()).parent_path();
  // A dataset named "-" is still a file.
  return open_sigmf(std::move(meta), options,
                    [&](const std::string& name) { return open_file(folder / (name == "-" ? "./-" : name)); });
}

}  // namespace

ContainerPtr open_unarchived(ByteStream stream, const ReadOptions& options, const OpenFile& open_file) {
  if (stream.peek(1).empty()) refuse_file(stream.name(), "it is empty");
  const std::string name = stream.name();
  const std::string extension = lower_case_extension(name);
  const std::string stem = name.substr(0, name.size() - extension.size());
  if (extension == ".sigmf-meta") return open_sigmf_pair(std::move(stream), options, open_file);
  if (extension == ".sigmf-data") {
    const std::string meta = stem + ".sigmf-meta";
    if (is_file(meta)) return open_sigmf_pair(ByteStream(meta), options, open_file);
    spdlog::warn("{}: there is no {}, so it is read as bare samples", name, meta);
  }
  if (extension == ".inf") return open_presto(std::move(stream), open_file(stem + ".dat"));
  if (extension == ".dat" && is_presto_inf(stem + ".inf"))
    return open_presto(ByteStream(stem + ".inf"), std::move(stream));
  if (starts_as_pcap(stream)) return open_pcap(std::move(stream), options);
  if (extension == ".vdif") return open_vdif(std::move(stream), options);
  refuse_foreign_signature(stream);
  if (starts_as_fits(stream)) return open_psrfits(stream);
  if (starts_as_hdf5(stream)) return open_hdf5_filterbank(stream, options);
  if (starts_as_wav(stream)) return open_wav(std::move(stream), options);
  if (starts_as_sigproc(stream)) return open_sigproc(std::move(stream), options);
  if (starts_as_npy(stream)) return open_npy(std::move(stream), options);
  if (starts_as_sdriq(stream) || extension == ".sdriq") return open_sdriq(std::move(stream), options);
  if (starts_as_gnuradio_meta(stream)) {
    if (extension == ".hdr") return open_detached_gnuradio_meta(std::move(stream), open_file(stem), options);
    return open_gnuradio_meta(std::move(stream), options);
  }
  if (starts_as_guppi(stream)) return open_guppi(std::move(stream), options);
  if (starts_as_dada(stream)) return open_dada(std::move(stream), options);
  if (is_file(name + ".hdr")) {
    ByteStream headers(name + ".hdr");
    if (starts_as_gnuradio_meta(headers)) {
      return open_detached_gnuradio_meta(std::move(headers), std::move(stream), options);
    }
  }
  const bool is_said_vdif = options.packets && options.packets->framing == PacketFraming::vdif;
  if (is_said_vdif || starts_as_vdif(stream)) return open_vdif(std::move(stream), options);
  refuse_unless_bare(stream);
  return open_raw(std::move(stream), options);
}

}  // namespace dechirp
