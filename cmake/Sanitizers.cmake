# Instruments the C++ for INFERMETER_SANITIZE, and for libFuzzer with INFERMETER_FUZZ. Both take a
# build folder of their own. Any finding ends the program, so that a test cannot pass over it.
set(INFERMETER_SANITIZE "" CACHE STRING "Sanitizers for the C++ tests: address,undefined or thread")
option(INFERMETER_FUZZ "Build the fuzzer, which needs Clang" OFF)

if(INFERMETER_FUZZ AND NOT INFERMETER_SANITIZE)
  set(INFERMETER_SANITIZE address,undefined)
endif()
if(NOT INFERMETER_SANITIZE)
  return()
endif()
if(NOT INFERMETER_SANITIZE MATCHES "^(address,undefined|address|undefined|thread)$")
  message(FATAL_ERROR "INFERMETER_SANITIZE is address,undefined or thread, not '${INFERMETER_SANITIZE}'")
endif()

set(sanitizers ${INFERMETER_SANITIZE})
if(sanitizers MATCHES undefined)
  string(APPEND sanitizers ,float-cast-overflow)  # GCC leaves it out of "undefined"
endif()
string(APPEND CMAKE_CXX_FLAGS
  " -fsanitize=${sanitizers} -fno-sanitize-recover=all -fno-omit-frame-pointer -D_GLIBCXX_ASSERTIONS")
# Optimising instrumented code takes longer than it saves in one run of the tests.
set(CMAKE_CXX_FLAGS_RELEASE "-O0 -g1")
if(INFERMETER_FUZZ)
  set(CMAKE_CXX_FLAGS_RELEASE "-O1 -g1")
else()
  # A check on every pointer's use takes a quarter of the build's time. The fuzzer keeps these.
  string(APPEND CMAKE_CXX_FLAGS " -fno-sanitize=null,alignment,pointer-overflow")
endif()
