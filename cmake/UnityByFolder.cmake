# Compiles a target's sources one folder to a translation unit. Parsing Arrow's headers is more than
# half of the work for a single file, so this more than halves a fresh build. Names in anonymous
# namespaces must therefore be unique within a folder.
option(PILUM_UNITY_BUILD "Compile each folder as one translation unit" ON)

function(pilum_unity_by_folder target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${PILUM_UNITY_BUILD} UNITY_BUILD_MODE GROUP)
  get_target_property(sources ${target} SOURCES)
  list(FILTER sources INCLUDE REGEX "\\.cc$")
  foreach(source IN LISTS sources)
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(GET folder FILENAME name)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${name})
  endforeach()
endfunction()
