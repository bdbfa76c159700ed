# The examples use nothing of the project, so each also builds alone: g++ -std=c++20 send.cpp -lzmq
find_package(cppzmq REQUIRED)
find_package(nlohmann_json REQUIRED)

foreach(name send subscribe)
  add_executable(example_${name} ${name}.cpp)
  target_link_libraries(example_${name} PRIVATE cppzmq nlohmann_json::nlohmann_json)
  target_compile_options(example_${name} PRIVATE -Wall -Wextra -O0)
endforeach()
