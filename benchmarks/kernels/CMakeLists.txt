find_package(benchmark REQUIRED)

file(GLOB benchmark_sources CONFIGURE_DEPENDS *.cc)
add_executable(pilum_kernel_benchmarks ${benchmark_sources})
target_include_directories(pilum_kernel_benchmarks PRIVATE "${PROJECT_SOURCE_DIR}/src")
target_link_libraries(pilum_kernel_benchmarks PRIVATE pilum benchmark::benchmark)
pilum_unity_by_folder(pilum_kernel_benchmarks)
