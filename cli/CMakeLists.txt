find_package(CLI11 REQUIRED)

# What dechirpd shares with dechirp.
dechirp_library(program
  SOURCES program.cpp stop_signal.cpp trace_file.cpp
  PRIVATE dechirp_config CLI11::CLI11 spdlog::spdlog Threads::Threads)
target_compile_definitions(dechirp_program PRIVATE DECHIRP_VERSION="${PROJECT_VERSION}")
# Optimising CLI11 takes most of its compile time, and it runs once.
target_compile_options(dechirp_program PRIVATE -O0)

add_executable(dechirp
  main.cpp
  bench.cpp
  bench/library_bank.cpp
  bench/live_service.cpp
  bench/real_time.cpp
  bench/report.cpp
  bench/round_trips.cpp
  bench/side_by_side.cpp
  bench/sweep.cpp
  bench/workload.cpp
  child_service.cpp
  demo.cpp
  devices.cpp
  feed.cpp
  noise_loop.cpp
  plan.cpp
  playback.cpp
  result_table.cpp
  search.cpp
  simulated_radio.cpp
  throughput.cpp
  watch.cpp)
target_link_libraries(dechirp PRIVATE
  dechirp_program dechirp_config dechirp_formats dechirp_net dechirp_pipeline dechirp_opencl dechirp_simd
  spdlog::spdlog)
install(TARGETS dechirp)
