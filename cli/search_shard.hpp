#pragma once

#include <string>

#include "cli/storage.hpp"
#include "library/shards/shard.hpp"

// `dechirp search --shard`.
namespace dechirp {

struct ShardOptions {
  std::string share;
  std::string by = "auto";
  bool for_merge = false;

  /// Throws InputError if the others are given without `--shard`.
  [[nodiscard]] bool is_given() const;
};

void add_shard_options(Command& command, ShardOptions& options);

int search_shard(const ShardOrder& order, const ShardOptions& options, const StorageOptions& storing,
                 const std::string& trace_file);

}  // namespace dechirp
