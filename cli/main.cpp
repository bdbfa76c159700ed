#include "cli/commands.hpp"

int main(int argc, char** argv) {
  using namespace dechirp;
  return run_program("dechirp", "Searches recordings for chirps, pulses and known waveforms, and works with dechirpd.",
                     argc, argv, [](Command& program) {
                       add_demo(program);
                       add_scan(program);
                       add_search(program);
                       add_merge(program);
                       add_info(program);
                       add_plan(program);
                       add_feed(program);
                       add_watch(program);
                       add_record(program);
                       add_ctl(program);
                       add_keys(program);
                       add_devices(program);
                       add_bench(program);
                     });
}
