# The kernels are modules that only `infermeter ops` loads. Linked into the library, their OpenMP and
# CUDA runtimes would enter every PyTorch worker and could change what it measures.
function(add_kernel_module name)
  add_library(${name} MODULE ${ARGN})
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/src)
  target_link_options(${name} PRIVATE LINKER:--exclude-libs,ALL)
  set_target_properties(${name} PROPERTIES
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${private_dir}
    INSTALL_RPATH "$ORIGIN")
  install(TARGETS ${name} LIBRARY DESTINATION ${root}${private_dir})
  add_dependencies(infermeter ${name})
endfunction()

add_kernel_module(cpu_kernels cpu.cpp cpu_simd.cpp)
target_link_libraries(cpu_kernels PRIVATE hwy::hwy OpenMP::OpenMP_CXX)
install_if_shared(${root}${private_dir} hwy::hwy)

if(NOT INFERMETER_GPU_KERNELS)
  return()
endif()
if(INFERMETER_CUDA_INCLUDE_DIRS)
  include(CheckLanguage)
  check_language(CUDA)
endif()
if(NOT INFERMETER_CUDA_INCLUDE_DIRS OR NOT CMAKE_CUDA_COMPILER)
  message(STATUS "No nvcc: `infermeter ops` will run on the CPU only")
  return()
endif()

# Real code serves the later minor versions too, and other new GPUs compile the PTX when the module
# loads. An older nvcc gets those of the architectures that it knows, and PTX for its newest.
if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
  execute_process(COMMAND ${CMAKE_CUDA_COMPILER} --list-gpu-code OUTPUT_VARIABLE known_code)
  set(portable 75)
  foreach(architecture 75 80 90 100 120)
    if(known_code MATCHES "sm_${architecture}([^0-9]|$)")
      list(APPEND CMAKE_CUDA_ARCHITECTURES ${architecture}-real)
      if(architecture LESS_EQUAL 90)
        set(portable ${architecture})
      endif()
    endif()
  endforeach()
  list(APPEND CMAKE_CUDA_ARCHITECTURES ${portable}-virtual)
endif()
enable_language(CUDA)
add_kernel_module(cuda_kernels cuda.cu cuda_matmul.cpp)
target_include_directories(cuda_kernels SYSTEM PRIVATE ${CMAKE_CUDA_TOOLKIT_INCLUDE_DIRECTORIES})
set_target_properties(cuda_kernels PROPERTIES CUDA_STANDARD 17 CUDA_RUNTIME_LIBRARY Static)
