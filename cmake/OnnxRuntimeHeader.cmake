# Sets INFERMETER_ONNXRUNTIME_INCLUDE_DIR. Only the header is needed: the library is the user's own,
# loaded at run time. It comes from the system, else from conda-forge, else from the upstream release.
set(onnxruntime_version 1.24.2)
set(onnxruntime_prefix ${PROJECT_BINARY_DIR}/_deps/onnxruntime)

function(is_recent_onnxruntime_header result folder)
  file(STRINGS ${folder}/onnxruntime_c_api.h line REGEX "^#define ORT_API_VERSION")
  string(REGEX MATCH "[0-9]+" api "${line}")
  if(api LESS 24)
    set(${result} FALSE PARENT_SCOPE)
  endif()
endfunction()

macro(find_onnxruntime_header)
  find_path(INFERMETER_ONNXRUNTIME_INCLUDE_DIR onnxruntime_c_api.h
    HINTS ${onnxruntime_prefix}/include ${ARGN}
    PATH_SUFFIXES onnxruntime onnxruntime/core/session)
  if(INFERMETER_ONNXRUNTIME_INCLUDE_DIR)
    set(recent TRUE)
    is_recent_onnxruntime_header(recent ${INFERMETER_ONNXRUNTIME_INCLUDE_DIR})
    if(NOT recent)
      unset(INFERMETER_ONNXRUNTIME_INCLUDE_DIR CACHE)
    endif()
  endif()
endmacro()

find_onnxruntime_header()

find_program(INFERMETER_CONDA NAMES micromamba mamba conda)
if(NOT INFERMETER_ONNXRUNTIME_INCLUDE_DIR AND INFERMETER_CONDA)
  message(STATUS "Getting ONNX Runtime's header from conda-forge")
  execute_process(
    COMMAND ${INFERMETER_CONDA} create --yes --quiet --no-deps --prefix ${onnxruntime_prefix}
            --override-channels --channel conda-forge "onnxruntime-cpp=${onnxruntime_version}=*cpu"
    OUTPUT_QUIET)
  find_onnxruntime_header()
endif()

if(NOT INFERMETER_ONNXRUNTIME_INCLUDE_DIR)
  fetch_source(onnxruntime_release
    ${github}/microsoft/onnxruntime/releases/download/v${onnxruntime_version}/onnxruntime-linux-x64-${onnxruntime_version}.tgz)
  find_onnxruntime_header(${onnxruntime_release_SOURCE_DIR}/include)
endif()
