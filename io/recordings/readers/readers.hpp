#pragma once

#include <functional>
#include <memory>
#include <string>

#include "io/recordings/readers/container.hpp"

// A file in this folder for each format. All throw InputError for what they cannot read.
namespace dechirp {

using ContainerPtr = std::unique_ptr<Container>;

/// Tells the format of anything but an archive from its first bytes and its name, and opens it.
ContainerPtr open_unarchived(ByteStream stream, const ReadOptions& options);

/// Bare samples, of which only their name and the user know anything.
ContainerPtr open_raw(ByteStream stream, const ReadOptions& options);
/// One segment that fills the rest of `stream`.
ContainerPtr open_rest(ByteStream stream, FileLayout layout, const Segment& segment);

bool starts_as_wav(ByteStream& stream);
/// WAV and RF64. Two channels are I and Q unless a real format is claimed; more are real unless a complex one is.
ContainerPtr open_wav(ByteStream stream, const ReadOptions& options);

bool starts_as_dada(ByteStream& stream);
ContainerPtr open_dada(ByteStream stream, const ReadOptions& options);

bool starts_as_guppi(ByteStream& stream);
/// Goes on from STEM.0000.raw to the files that follow it.
ContainerPtr open_guppi(ByteStream stream, const ReadOptions& options);

/// `open_beside` opens a file in the folder of `meta`, given its name without a folder.
ContainerPtr open_sigmf(ByteStream meta, const std::function<ByteStream(const std::string&)>& open_beside);

bool is_archive(ByteStream& stream);
ContainerPtr open_sigmf_archive(ByteStream stream, const ReadOptions& options);

}  // namespace dechirp
