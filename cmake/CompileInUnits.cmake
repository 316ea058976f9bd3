# Compiles a target's sources in a few large units. Most of a small file's time goes to the same
# standard and JSON templates, so fewer units shorten the build and clang-tidy. The
# price is that names in the anonymous namespaces of one unit must differ.
#
# Each row is a unit's name and the paths that it takes, and the first row that fits a file wins.
# Any other file goes with its top folder.
set(units
  "commands=^src/(convert/|formats/(suite_file|import)|plan/(arguments|cases|contenders|gates))"
  "workers=^src/(measure/|backends/|ops/|app/worker_main|app/run/race|cli/race_call)"
  "pictures=^src/formats/pictures"
  "load=^src/(load/|formats/(conversations|json_records))"
  "outputs=^src/(report/|compat/|app/compare/|app/output_formats)"
  "commands=^src/(app|cli)/"
  "values=^src/")
# A release optimises each unit only as far as it pays: the last two hold no code that runs for each
# call or request. They are linked in this order, since the linker keeps the first copy of an inline
# function for all units.
set(optimisation load=-O2 workers=-O1 pictures=-O1 values=-O1 commands=-Og outputs=-Og)

function(compile_in_units target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${INFERMETER_UNITY} UNITY_BUILD_MODE GROUP)
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    file(RELATIVE_PATH relative ${PROJECT_SOURCE_DIR} ${source})
    string(REGEX REPLACE "^[^/]+/([^/]+)/.*" "\\1" name ${relative})
    foreach(row IN LISTS units)
      string(REGEX MATCH "^([a-z]+)=(.*)" parts ${row})
      set(unit ${CMAKE_MATCH_1})
      if(relative MATCHES "${CMAKE_MATCH_2}")
        set(name ${unit})
        break()
      endif()
    endforeach()
    set_property(SOURCE ${source} PROPERTY UNITY_GROUP ${name})
    list(APPEND sources_of_${name} ${source})
  endforeach()
  if(NOT CMAKE_BUILD_TYPE STREQUAL Release OR INFERMETER_SANITIZE)
    return()
  endif()
  set(ordered "")
  foreach(row IN LISTS optimisation)
    string(REGEX MATCH "^([a-z]+)=(.*)" parts ${row})
    set(file ${CMAKE_CURRENT_BINARY_DIR}/CMakeFiles/${target}.dir/Unity/unity_${CMAKE_MATCH_1}_cxx.cxx)
    set_property(SOURCE ${file} PROPERTY COMPILE_OPTIONS ${CMAKE_MATCH_2})
    list(APPEND ordered ${sources_of_${CMAKE_MATCH_1}})
  endforeach()
  list(APPEND ordered ${sources})
  list(REMOVE_DUPLICATES ordered)
  set_property(TARGET ${target} PROPERTY SOURCES ${ordered})
endfunction()
