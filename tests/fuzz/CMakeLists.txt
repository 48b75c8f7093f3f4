# The parsers live in these folders, which are built again with coverage and sanitizers.
set(fuzzed_sources "${PROJECT_SOURCE_DIR}/src/kernels/crc32c.cc"
                   "${PROJECT_SOURCE_DIR}/src/ivf/evidence.cc")
foreach(folder base store filter table scalar ingest edit text)
  file(GLOB sources CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/src/${folder}/*.cc")
  list(APPEND fuzzed_sources ${sources})
endforeach()
add_library(pilum_fuzzed STATIC ${fuzzed_sources})
target_include_directories(pilum_fuzzed PUBLIC "${PROJECT_SOURCE_DIR}/include"
                                               "${PROJECT_SOURCE_DIR}/src")
target_link_libraries(pilum_fuzzed PUBLIC pilum::arrow Threads::Threads ${CMAKE_DL_LIBS})
# Arrow's libraries hide the type information that the vptr check needs.
target_compile_options(pilum_fuzzed PUBLIC -g1 -fsanitize=fuzzer-no-link,address,undefined
                                           -fno-sanitize=vptr -fno-sanitize-recover=all)
target_link_options(pilum_fuzzed PUBLIC -fsanitize=fuzzer,address,undefined)

file(GLOB fuzzer_sources CONFIGURE_DEPENDS *.cc)
add_executable(pilum_fuzzer ${fuzzer_sources})
target_link_libraries(pilum_fuzzer PRIVATE pilum_fuzzed)
