find_package(GTest REQUIRED)

file(GLOB_RECURSE test_sources CONFIGURE_DEPENDS *.cc)
add_executable(pilum_tests ${test_sources})
target_include_directories(pilum_tests PRIVATE . "${PROJECT_SOURCE_DIR}/src")
target_link_libraries(pilum_tests PRIVATE pilum GTest::gtest_main)
# The tests spend their time in the library, and compile three times faster unoptimised.
target_compile_options(pilum_tests PRIVATE -O0)
add_test(NAME pilum_tests COMMAND pilum_tests)
