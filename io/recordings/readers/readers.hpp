#pragma once

#include <memory>
#include <string>

#include "io/recordings/readers/container.hpp"

// A file in this folder for each format. All throw InputError for what they cannot read.
namespace dechirp {

using ContainerPtr = std::unique_ptr<Container>;

inline ByteStream open_plain(const std::string& path) { return ByteStream(path); }

/// Tells the format of anything but an archive from its first bytes and its name, and opens it.
ContainerPtr open_unarchived(ByteStream stream, const ReadOptions& options, const OpenFile& open_file = open_plain);

/// Refuses, by its name, a format that is known and not read.
void refuse_foreign_signature(ByteStream& stream);
/// Refuses what has no signature and yet is not bare samples.
void refuse_unless_bare(ByteStream& stream);

/// Bare samples, of which only their name and the user know anything.
ContainerPtr open_raw(ByteStream stream, const ReadOptions& options);
/// One segment that fills the rest of `stream`.
ContainerPtr open_rest(ByteStream stream, FileLayout layout, const Segment& segment);

bool starts_as_wav(ByteStream& stream);
/// WAV and RF64. Two channels are I and Q unless a real format is claimed; more are real unless a complex one is.
ContainerPtr open_wav(ByteStream stream, const ReadOptions& options);

bool starts_as_npy(ByteStream& stream);
ContainerPtr open_npy(ByteStream stream, const ReadOptions& options);

bool starts_as_sdriq(ByteStream& stream);
ContainerPtr open_sdriq(ByteStream stream, const ReadOptions& options);

bool starts_as_gnuradio_meta(ByteStream& stream);
/// What GNU Radio's File Meta Sink writes, with its headers among the samples or in a file of their own.
ContainerPtr open_gnuradio_meta(ByteStream stream, const ReadOptions& options);
ContainerPtr open_detached_gnuradio_meta(ByteStream headers, ByteStream samples, const ReadOptions& options);

bool starts_as_dada(ByteStream& stream);
/// Goes on through the headers in the file, and through the files beside it that continue its observation.
ContainerPtr open_dada(ByteStream stream, const ReadOptions& options);

bool starts_as_guppi(ByteStream& stream);
/// Goes on from STEM.0000.raw to the files that follow it.
ContainerPtr open_guppi(ByteStream stream, const ReadOptions& options);

bool starts_as_sigproc(ByteStream& stream);
ContainerPtr open_sigproc(ByteStream stream, const ReadOptions& options = {});

/// Other programs use the extension .inf too.
bool is_presto_inf(const std::string& path);
ContainerPtr open_presto(ByteStream inf, ByteStream data);

bool starts_as_fits(ByteStream& stream);
ContainerPtr open_psrfits(const ByteStream& stream);

bool starts_as_hdf5(ByteStream& stream);
ContainerPtr open_hdf5_filterbank(const ByteStream& stream, const ReadOptions& options = {});

bool starts_as_pcap(ByteStream& stream);
/// The packets that were sent to one UDP port, in any framing.
ContainerPtr open_pcap(ByteStream stream, const ReadOptions& options);

/// By two frames in a row, which is not looked for in a pipe.
bool starts_as_vdif(ByteStream& stream);
ContainerPtr open_vdif(ByteStream stream, const ReadOptions& options);

/// `open_beside` opens a file in the folder of `meta`, given its name without a folder.
ContainerPtr open_sigmf(ByteStream meta, const ReadOptions& options, const OpenFile& open_beside);

bool is_archive(ByteStream& stream);
ContainerPtr open_sigmf_archive(ByteStream stream, const ReadOptions& options);
/// What a file of gzip, xz, bzip2 or zstd holds, under its name less the last extension.
ByteStream open_compressed(const std::string& path);

}  // namespace dechirp
