#pragma once

#include "program/program.hpp"

// Each adds a subcommand to `program`, and lives in the file of that name with its options and its run function.
namespace dechirp {

void add_bench(Command& program);
void add_ctl(Command& program);
void add_demo(Command& program);
void add_devices(Command& program);
void add_feed(Command& program);
void add_info(Command& program);
void add_keys(Command& program);
void add_merge(Command& program);
void add_plan(Command& program);
void add_record(Command& program);
void add_scan(Command& program);
void add_search(Command& program);
void add_watch(Command& program);

}  // namespace dechirp
