find_package(GTest REQUIRED)
add_subdirectory(config)
add_subdirectory(formats)
add_subdirectory(net)
