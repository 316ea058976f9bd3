# Compiles a target's sources as one unit for each top-level folder. Most of a small file's time goes
# to the same standard and JSON headers, so this saves two thirds of the build, and of clang-tidy.
# The price: names in a folder's anonymous namespaces must differ.
function(compile_by_folder target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${INFERMETER_UNITY} UNITY_BUILD_MODE GROUP)
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    file(RELATIVE_PATH relative ${PROJECT_SOURCE_DIR} ${source})
    string(REGEX REPLACE "^[^/]+/([^/]+)/.*" "\\1" folder ${relative})
    if(relative MATCHES "^src/load/http/")
      set(folder http)  # Asio alone takes as long as any other folder
    elseif(relative MATCHES "^src/formats/suite_file")
      set(folder toml)  # likewise toml++
    endif()
    set_property(SOURCE ${source} PROPERTY UNITY_GROUP ${folder})
  endforeach()
endfunction()
