# Finds Arrow C++ and defines the target pilum::arrow (arrow, arrow_compute, arrow_dataset,
# parquet, arrow_s3).
#
# It takes the system's Arrow unless there is none or PILUM_USE_PYARROW is on, and otherwise the
# one in the pyarrow wheel of Python_EXECUTABLE, which has headers and libraries but no CMake files.
# PILUM_PYARROW_DIR names such a wheel's folder directly. PILUM_ARROW_VERSION is set to major.minor.
if(TARGET pilum::arrow)
  set(PilumArrow_FOUND TRUE)
  return()
endif()

if(NOT PILUM_USE_PYARROW AND NOT PILUM_PYARROW_DIR)
  find_package(Arrow CONFIG QUIET)
  if(Arrow_FOUND)
    find_package(ArrowCompute CONFIG QUIET)
    find_package(ArrowDataset CONFIG QUIET)
    find_package(Parquet CONFIG QUIET)
  endif()
endif()

add_library(pilum::arrow INTERFACE IMPORTED)
if(NOT PILUM_USE_PYARROW AND NOT PILUM_PYARROW_DIR
   AND Arrow_FOUND AND ArrowCompute_FOUND AND ArrowDataset_FOUND AND Parquet_FOUND)
  set(_pilum_version "${Arrow_VERSION}")
  target_link_libraries(pilum::arrow INTERFACE Arrow::arrow_shared
                        ArrowCompute::arrow_compute_shared ArrowDataset::arrow_dataset_shared
                        Parquet::parquet_shared)
  find_package(ArrowS3 CONFIG QUIET)  # an Arrow may be built without it
  if(TARGET ArrowS3::arrow_s3_shared)
    target_link_libraries(pilum::arrow INTERFACE ArrowS3::arrow_s3_shared)
  endif()
else()
  if(NOT PILUM_PYARROW_DIR)
    if(NOT Python_EXECUTABLE)
      find_package(Python 3.11 REQUIRED COMPONENTS Interpreter)
    endif()
    execute_process(
      COMMAND "${Python_EXECUTABLE}" -c "import pyarrow; print(pyarrow.__path__[0], end='')"
      OUTPUT_VARIABLE PILUM_PYARROW_DIR RESULT_VARIABLE _pilum_failed ERROR_QUIET)
    if(_pilum_failed)
      message(FATAL_ERROR "Pilum needs Arrow C++: install it, or pyarrow for ${Python_EXECUTABLE}")
    endif()
  endif()
  file(STRINGS "${PILUM_PYARROW_DIR}/include/arrow/util/config.h" _pilum_version
       REGEX "define ARROW_VERSION_STRING")
  target_include_directories(pilum::arrow INTERFACE "${PILUM_PYARROW_DIR}/include")
  foreach(_pilum_name arrow_dataset parquet arrow_compute arrow_s3 arrow)
    file(GLOB _pilum_library "${PILUM_PYARROW_DIR}/lib${_pilum_name}.so.*"
         "${PILUM_PYARROW_DIR}/lib${_pilum_name}.*.dylib")
    if(NOT _pilum_library)
      message(FATAL_ERROR "${PILUM_PYARROW_DIR} has no lib${_pilum_name}")
    endif()
    list(GET _pilum_library 0 _pilum_library)
    target_link_libraries(pilum::arrow INTERFACE "${_pilum_library}")
  endforeach()
endif()
string(REGEX MATCH "[0-9]+\\.[0-9]+" PILUM_ARROW_VERSION "${_pilum_version}")
set(PilumArrow_FOUND TRUE)
