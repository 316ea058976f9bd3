# Each library comes from the system if it is installed there, and otherwise from a pinned release.
include(FetchContent)
if(POLICY CMP0135)
  cmake_policy(SET CMP0135 NEW)
endif()

# Unpacks a release without configuring it, and sets ${name}_SOURCE_DIR.
macro(fetch_source name url)
  FetchContent_Declare(${name} URL ${url} SOURCE_SUBDIR not-configured)
  FetchContent_MakeAvailable(${name})
endmacro()

# Builds a release as part of this project, without installing it, and treats its headers as a system's.
macro(fetch_project name url)
  fetch_source(${name} ${url})
  if(CMAKE_VERSION VERSION_GREATER_EQUAL 3.25)
    add_subdirectory(${${name}_SOURCE_DIR} ${${name}_BINARY_DIR} EXCLUDE_FROM_ALL SYSTEM)
  else()
    add_subdirectory(${${name}_SOURCE_DIR} ${${name}_BINARY_DIR} EXCLUDE_FROM_ALL)
  endif()
endmacro()

# Some distributions ship a library only in shared form; the installed tree then carries a copy.
function(install_if_shared destination)
  foreach(target IN LISTS ARGN)
    get_target_property(type ${target} TYPE)
    get_target_property(imported ${target} IMPORTED)
    if(imported AND type STREQUAL SHARED_LIBRARY)
      install(FILES $<TARGET_FILE:${target}> DESTINATION ${destination}
        RENAME $<TARGET_SONAME_FILE_NAME:${target}>)
    endif()
  endforeach()
endfunction()

set(github https://github.com)
find_package(Threads REQUIRED)

find_library(INFERMETER_STATIC_CRYPTO libcrypto.a)
if(INFERMETER_STATIC_CRYPTO AND NOT DEFINED OPENSSL_USE_STATIC_LIBS)
  set(OPENSSL_USE_STATIC_LIBS ON)
endif()
find_package(OpenSSL REQUIRED)

find_package(fmt 9 QUIET)
if(NOT fmt_FOUND)
  fetch_project(fmt ${github}/fmtlib/fmt/archive/refs/tags/9.1.0.tar.gz)
endif()

find_package(nlohmann_json 3.11 QUIET)
if(NOT nlohmann_json_FOUND)
  fetch_project(json ${github}/nlohmann/json/releases/download/v3.11.3/json.tar.xz)
endif()

find_package(CLI11 2.1 QUIET)
if(NOT CLI11_FOUND)
  fetch_project(cli11 ${github}/CLIUtils/CLI11/archive/refs/tags/v2.1.2.tar.gz)
endif()

find_package(Boost 1.74 QUIET CONFIG)
if(NOT Boost_FOUND)
  fetch_source(boost ${github}/boostorg/boost/releases/download/boost-1.85.0/boost-1.85.0-b2-nodocs.tar.xz)
  add_library(Boost::headers INTERFACE IMPORTED)
  target_include_directories(Boost::headers INTERFACE ${boost_SOURCE_DIR})
endif()

find_path(UTF8PROC_INCLUDE_DIR utf8proc.h)
find_library(UTF8PROC_LIBRARY NAMES libutf8proc.a utf8proc)
if(UTF8PROC_INCLUDE_DIR AND UTF8PROC_LIBRARY)
  add_library(utf8proc INTERFACE IMPORTED)
  target_include_directories(utf8proc INTERFACE ${UTF8PROC_INCLUDE_DIR})
  target_link_libraries(utf8proc INTERFACE ${UTF8PROC_LIBRARY})
else()
  fetch_project(utf8proc ${github}/JuliaStrings/utf8proc/archive/refs/tags/v2.10.0.tar.gz)
endif()

find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_reader.hpp)
if(NOT PROTOZERO_INCLUDE_DIR)
  fetch_source(protozero ${github}/mapbox/protozero/archive/refs/tags/v1.7.1.tar.gz)
  set(PROTOZERO_INCLUDE_DIR ${protozero_SOURCE_DIR}/include)
endif()

if(INFERMETER_TESTS)
  find_package(GTest QUIET CONFIG)
  if(NOT TARGET GTest::gmock)
    fetch_project(googletest ${github}/google/googletest/archive/refs/tags/v1.14.0.tar.gz)
  endif()
  find_package(rapidcheck REQUIRED)
endif()
