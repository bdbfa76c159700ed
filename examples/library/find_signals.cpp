// Searches with a preset: a recording, or without one the bare samples on standard input.
//
// Usage: find_signals PRESET [RECORDING]
#include <dechirp/dechirp.hpp>
#include <iostream>
#include <variant>
#include <vector>

namespace {

void print(const std::vector<dechirp::Detection>& found) {
  for (const dechirp::Detection& detection : found) {
    std::cout << detection.search << " index=" << detection.index << " snr_db=" << detection.snr_db;
    // The detection's kind names its other values, so this serves any search.
    for (std::size_t i = 0; i < detection.values.size(); ++i) {
      std::cout << ' ' << detection.kind->fields[i].name << '=';
      std::visit([](const auto& value) { std::cout << value; }, detection.values[i]);
    }
    std::cout << '\n';
  }
}

void search_standard_input(const dechirp::ConfigOptions& config) {
  dechirp::Pipeline pipeline(config);
  std::vector<char> block(1 << 16);
  while (std::cin.read(block.data(), std::ssize(block)).gcount() > 0) {
    print(pipeline.push(std::as_bytes(std::span(block).first(std::cin.gcount()))));
  }
  print(pipeline.end());
  const dechirp::Report report = pipeline.report();
  std::cerr << "searched " << report.samples_processed << " of " << report.samples_received << " samples\n";
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2 && argc != 3) {
    std::cerr << "Usage: find_signals PRESET [RECORDING]\n";
    return 2;
  }
  try {
    const dechirp::ConfigOptions config{.preset = argv[1]};
    if (argc == 3) {
      print(dechirp::search(config, argv[2]));
    } else {
      search_standard_input(config);
    }
  } catch (const dechirp::InputError& error) {
    std::cerr << error.what() << '\n';
    return 2;
  }
}
