find_package(Eigen3 REQUIRED NO_MODULE)

dechirp_library(planning
  SOURCES planning/ambiguity.cpp planning/band.cpp planning/chances.cpp planning/conditioning.cpp
          planning/noise_sum.cpp planning/plan.cpp planning/replicas.cpp planning/thresholds.cpp planning/trials.cpp
  PUBLIC dechirp_kernels
  PRIVATE fmt::fmt Eigen3::Eigen)

dechirp_library(pipeline
  SOURCES arrays.cpp backend_choice.cpp comparison.cpp epoch_run.cpp frame_cursor.cpp history.cpp
          job_meter.cpp lane.cpp latency.cpp pipeline.cpp timeline.cpp detection/chirp_model.cpp detection/detector.cpp detection/match_model.cpp
          detection/pulse_model.cpp detection/signal_model.cpp
  PUBLIC dechirp_planning
  PRIVATE dechirp_opencl dechirp_simd spdlog::spdlog)
