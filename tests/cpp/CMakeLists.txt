find_package(GTest QUIET)
if(NOT GTest_FOUND)
  include(FetchContent)
  set(BUILD_GMOCK OFF CACHE BOOL "")
  set(INSTALL_GTEST OFF CACHE BOOL "")
  FetchContent_Declare(
    googletest
    URL https://github.com/google/googletest/releases/download/v1.15.2/googletest-1.15.2.tar.gz
    URL_HASH SHA256=7b42b4d6ed48810c5362c265a17faebe90dc2373c885e5216439d37927f02926)
  FetchContent_MakeAvailable(googletest)
endif()

file(GLOB_RECURSE test_sources CONFIGURE_DEPENDS *.cc)
add_executable(pilum_tests ${test_sources})
target_include_directories(pilum_tests PRIVATE . "${PROJECT_SOURCE_DIR}/src")
target_link_libraries(pilum_tests PRIVATE pilum GTest::gtest_main)
# The tests spend their time in the library, and compile three times faster unoptimised.
target_compile_options(pilum_tests PRIVATE -O0)
pilum_unity_by_folder(pilum_tests)
add_test(NAME pilum_tests COMMAND pilum_tests)
