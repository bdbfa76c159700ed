// libarchive would write this, but the service would then load it and its dozen libraries at every start.
#include "daemon/http/sigmf_archive.hpp"

#include <fmt/core.h>

#include <ctime>

#include "dumps/sigmf_meta.hpp"

namespace dechirp::http {
namespace {

constexpr std::size_t kTarBlockBytes = 512;

void pad_to_tar_block(std::string& archive) {
  archive.append((kTarBlockBytes - archive.size() % kTarBlockBytes) % kTarBlockBytes, '\0');
}

/// POSIX's ustar header, for a regular file.
void begin_tar_file(std::string& archive, const std::string& folder, const std::string& name, std::uint64_t bytes) {
  std::string header(kTarBlockBytes, '\0');
  const auto put = [&](std::size_t offset, const std::string& text) { header.replace(offset, text.size(), text); };
  put(0, name);
  put(100, "0000644");
  put(108, "0000000");
  put(116, "0000000");
  put(124, fmt::format("{:011o}", bytes));
  put(136, fmt::format("{:011o}", std::time(nullptr)));
  put(148, std::string(8, ' '));
  put(156, "0");
  put(257, "ustar");
  put(263, "00");
  put(345, folder);
  unsigned checksum = 0;
  for (const char byte : header) checksum += static_cast<unsigned char>(byte);
  put(148, fmt::format("{:06o}", checksum) + '\0');
  pad_to_tar_block(archive);
  archive += header;
}

}  // namespace

std::string sigmf_archive(const Dump& dump, const std::string& name) {
  const DumpData data(dump);
  const std::string meta = sigmf_meta(dump, data, name);
  std::string archive;
  archive.reserve(meta.size() + data.bytes() + 6 * kTarBlockBytes);
  begin_tar_file(archive, name, name + ".sigmf-meta", meta.size());
  archive += meta;
  begin_tar_file(archive, name, name + data.extension(), data.bytes());
  data.write([&](std::span<const std::byte> bytes) {
    if (!bytes.empty()) archive.append(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  });
  pad_to_tar_block(archive);
  archive.append(2 * kTarBlockBytes, '\0');
  return archive;
}

}  // namespace dechirp::http
