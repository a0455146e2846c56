file(GLOB test_sources CONFIGURE_DEPENDS *.cpp)
add_library(test_objects OBJECT ${test_sources})
target_compile_options(test_objects PRIVATE -O1)

add_executable(svmcore_tests $<TARGET_OBJECTS:test_objects>)
target_link_libraries(svmcore_tests PRIVATE svmcore_core)

function(add_level_test name program level)
  add_test(NAME ${name} COMMAND ${program})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT SVMCORE_SIMD=${level} SKIP_RETURN_CODE 77)
endfunction()

foreach(level baseline avx2 avx512 neon)
  if(TARGET simd_${level})
    add_level_test(${level} svmcore_tests ${level})
  endif()
endforeach()

# This program brings its own baseline level, so the linker leaves the library's out.
if(SVMCORE_X86_64 AND NOT SVMCORE_SANITIZE STREQUAL "thread")
  add_executable(svmcore_tests_wide $<TARGET_OBJECTS:test_objects> emulated_avx512/level.cpp)
  target_compile_options(svmcore_tests_wide PRIVATE -O1)
  target_link_libraries(svmcore_tests_wide PRIVATE svmcore_core)
  add_level_test(emulated_avx512 svmcore_tests_wide baseline)
endif()
