cmake_minimum_required(VERSION 3.24)
project(infermeter VERSION 0.1.0 LANGUAGES C CXX)

option(INFERMETER_CUDA "Support NVIDIA GPUs where CUDA's headers are found" ON)
option(INFERMETER_GPU_KERNELS "Build the GPU kernels of `ops` where nvcc is found" ON)
option(INFERMETER_TESTS "Build the C++ tests and benchmarks" OFF)
option(INFERMETER_UNITY "Compile in a few large units, which is quicker" ON)
option(INFERMETER_WERROR "Treat warnings as errors" OFF)
set(INFERMETER_BUNDLE "" CACHE PATH "A folder whose files are installed beside the library")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

list(APPEND CMAKE_MODULE_PATH "${PROJECT_SOURCE_DIR}/cmake")
include(CompileInUnits)
include(EmbedText)
include(Dependencies)
include(OnnxRuntimeHeader)
include(CudaHeaders)
include(Sanitizers)

# The build tree is laid out like the installed one, because the program finds its parts by their
# places.
set(private_dir lib/infermeter)
# A wheel carries that same tree as data, which pip puts under the environment's prefix. So the
# command is the program itself, and starts without Python.
set(root "")
if(SKBUILD)
  set(root ${SKBUILD_DATA_DIR}/)
endif()

file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.cpp)
list(FILTER sources EXCLUDE REGEX "/src/cli/main\\.cpp$|/src/ops/kernels/")
if(INFERMETER_CUDA_INCLUDE_DIRS)
  list(FILTER sources EXCLUDE REGEX "/src/device/without_cuda\\.cpp$")
else()
  list(FILTER sources EXCLUDE REGEX "/src/device/cuda/")
endif()
if(INFERMETER_CUDA_INCLUDE_DIRS AND INFERMETER_DIR_OF_nvml_h)
  list(FILTER sources EXCLUDE REGEX "/src/device/without_nvml\\.cpp$")
else()
  list(FILTER sources EXCLUDE REGEX "/src/device/cuda/nvml\\.cpp$")
endif()

add_library(infermeter_core OBJECT ${sources})
target_include_directories(infermeter_core PUBLIC src include)
target_include_directories(infermeter_core SYSTEM PRIVATE
  ${INFERMETER_ONNXRUNTIME_INCLUDE_DIR} ${INFERMETER_CUDA_INCLUDE_DIRS} ${PROTOZERO_INCLUDE_DIR}
  ${STB_INCLUDE_DIR} ${TOML_INCLUDE_DIR})
target_compile_options(infermeter_core PUBLIC
  -Wall -Wextra -Wshadow -Wconversion -Wno-missing-field-initializers
  $<$<BOOL:${INFERMETER_WERROR}>:-Werror>
  # GCC 12 reports overlaps in std::string's own code that cannot happen (its bug 105329).
  $<$<CXX_COMPILER_ID:GNU>:-Wno-restrict>)
target_link_libraries(infermeter_core PUBLIC
  fmt::fmt nlohmann_json::nlohmann_json Boost::headers Boost::url OpenSSL::SSL OpenSSL::Crypto utf8proc
  uchardet ZLIB::ZLIB simdjson::simdjson CLI11::CLI11 Threads::Threads ${CMAKE_DL_LIBS})

target_compile_definitions(infermeter_core PRIVATE INFERMETER_VERSION="${PROJECT_VERSION}")
compile_in_units(infermeter_core)
include(src/report/html/assets.cmake)

# One library holds everything. The program is a few lines around it, and Python loads the same file.
add_library(infermeter_library SHARED)
target_link_libraries(infermeter_library PRIVATE infermeter_core)
target_link_options(infermeter_library PRIVATE LINKER:--exclude-libs,ALL)
if(NOT INFERMETER_SANITIZE)  # A sanitizer's own functions are in the program.
  target_link_options(infermeter_library PRIVATE LINKER:--no-undefined)
endif()
set_target_properties(infermeter_library PROPERTIES
  OUTPUT_NAME infermeter
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${private_dir}
  INSTALL_RPATH "$ORIGIN")

add_executable(infermeter src/cli/main.cpp)
target_include_directories(infermeter PRIVATE src)
target_link_libraries(infermeter PRIVATE infermeter_library)
set_target_properties(infermeter PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin
  INSTALL_RPATH "$ORIGIN/../${private_dir}")

file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/${private_dir})
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/python ${PROJECT_BINARY_DIR}/${private_dir}/python SYMBOLIC)
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/include ${PROJECT_BINARY_DIR}/include SYMBOLIC)

install(TARGETS infermeter RUNTIME DESTINATION ${root}bin)
install(TARGETS infermeter_library LIBRARY DESTINATION ${root}${private_dir})
install(DIRECTORY python DESTINATION ${root}${private_dir} PATTERN __pycache__ EXCLUDE)
install(DIRECTORY include/ DESTINATION ${root}include)
include(CMakePackageConfigHelpers)
write_basic_package_version_file(infermeterConfigVersion.cmake
  COMPATIBILITY AnyNewerVersion ARCH_INDEPENDENT)
install(FILES cmake/infermeterConfig.cmake ${PROJECT_BINARY_DIR}/infermeterConfigVersion.cmake
  DESTINATION ${root}share/cmake/infermeter)
if(INFERMETER_BUNDLE)
  install(DIRECTORY ${INFERMETER_BUNDLE}/ DESTINATION ${root}${private_dir})
endif()
install_if_shared(${root}${private_dir} fmt::fmt simdjson::simdjson Boost::url)

if(NOT INFERMETER_SANITIZE)
  add_subdirectory(src/ops/kernels)
endif()

if(INFERMETER_FUZZ OR INFERMETER_TESTS)
  add_subdirectory(tests/fuzz)
endif()
if(INFERMETER_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(bench)
endif()
