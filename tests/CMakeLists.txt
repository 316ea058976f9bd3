file(GLOB_RECURSE unit_sources CONFIGURE_DEPENDS unit/*.cpp)
add_executable(unit_tests ${unit_sources})
compile_in_units(unit_tests)
target_include_directories(unit_tests PRIVATE unit)
# Tests are compiled once and run once, so optimising them would only cost time.
target_compile_options(unit_tests PRIVATE -O0)
target_compile_definitions(unit_tests PRIVATE FIXTURES="${CMAKE_CURRENT_SOURCE_DIR}/fixtures")
target_link_libraries(unit_tests PRIVATE infermeter_core GTest::gmock GTest::gtest_main rapidcheck)
add_test(NAME unit COMMAND unit_tests)
set_tests_properties(unit PROPERTIES ENVIRONMENT "RC_PARAMS=seed=1")
if(INFERMETER_SANITIZE)
  # These simulations take minutes when instrumented, and the same code has shorter tests.
  set_property(TEST unit APPEND PROPERTY ENVIRONMENT "GTEST_FILTER=-Coverage.*:Gates.*Suite*:LoadGate.*Seldom*:LoadRunner.Drift*:LoadMetrics.*Seldom*:Capacity.*Seldom*")
endif()
