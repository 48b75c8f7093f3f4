execute_process(COMMAND "${Python_EXECUTABLE}" -m nanobind --cmake_dir
                OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

file(GLOB binding_sources CONFIGURE_DEPENDS *.cc)
nanobind_add_module(_core NOSTRIP NB_SUPPRESS_WARNINGS ${binding_sources})
target_include_directories(_core PRIVATE "${PROJECT_SOURCE_DIR}/src")
target_link_libraries(_core PRIVATE pilum Python::NumPy)
target_compile_definitions(_core PRIVATE PILUM_VERSION="${PROJECT_VERSION}")
pilum_unity_by_folder(_core)

# Importing pyarrow does not load Parquet, so the installed extension has to find it itself.
if(APPLE)
  set_target_properties(_core PROPERTIES INSTALL_RPATH "@loader_path/../pyarrow")
else()
  set_target_properties(_core PROPERTIES INSTALL_RPATH "$ORIGIN/../pyarrow")
endif()

if(SKBUILD)
  install(TARGETS _core LIBRARY DESTINATION pilum COMPONENT python)
else()
  # With python/ on PYTHONPATH, the checkout is then a working package.
  set_target_properties(_core PROPERTIES
                        LIBRARY_OUTPUT_DIRECTORY "${PROJECT_SOURCE_DIR}/python/pilum")
endif()
