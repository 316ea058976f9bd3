# `find_package(infermeter)` reads this file. A library that links to infermeter::kernel can include
# <infermeter/kernel.hpp>, and be measured as `lib.so:NAME`.
if(NOT TARGET infermeter::kernel)
  get_filename_component(infermeter_INCLUDE_DIR "${CMAKE_CURRENT_LIST_DIR}/../../../include" ABSOLUTE)
  add_library(infermeter::kernel INTERFACE IMPORTED)
  target_include_directories(infermeter::kernel INTERFACE "${infermeter_INCLUDE_DIR}")
  target_compile_features(infermeter::kernel INTERFACE cxx_std_17)
endif()
