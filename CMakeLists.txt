cmake_minimum_required(VERSION 3.20...4.0)
project(svmcore LANGUAGES CXX)

set(SVMCORE_SANITIZE "" CACHE STRING "Value for -fsanitize=, such as address,undefined or thread")
option(SVMCORE_PYTHON "Build the Python extension" ON)
option(SVMCORE_CPP_TESTS "Build the C++ tests" OFF)

if(NOT CMAKE_CXX_COMPILER_ID MATCHES "GNU|Clang")
  message(FATAL_ERROR "svmcore needs GCC or Clang, for their vector extensions")
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
find_package(Threads REQUIRED)

include_directories(src/cpp)
# No implicit fused multiply-add outside the vector routines: equal formulas must round equally.
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers -Wno-psabi -fno-math-errno
                    -ffp-contract=off)
if(SVMCORE_SANITIZE)
  add_compile_options(-fsanitize=${SVMCORE_SANITIZE} -fno-sanitize-recover=all -g1
                      -fno-omit-frame-pointer -D_GLIBCXX_ASSERTIONS)
  add_link_options(-fsanitize=${SVMCORE_SANITIZE})
endif()

file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS src/cpp/*.cpp)
list(FILTER core_sources EXCLUDE REGEX "src/cpp/(bindings/[^/]*|simd/level)\\.cpp$")
add_library(svmcore_core STATIC ${core_sources})
target_link_libraries(svmcore_core PUBLIC Threads::Threads)

# The vector routines, once for each instruction set. No other file gets these flags.
function(add_simd_level name)
  add_library(simd_${name} OBJECT src/cpp/simd/level.cpp)
  target_compile_definitions(simd_${name} PRIVATE SVMCORE_LEVEL=${name})
  target_compile_options(simd_${name} PRIVATE -ffp-contract=fast -fno-tree-vectorize ${ARGN})
  target_sources(svmcore_core PRIVATE $<TARGET_OBJECTS:simd_${name}>)
endfunction()

include(CheckCXXSymbolExists)
check_cxx_symbol_exists(__x86_64__ "" SVMCORE_X86_64)
check_cxx_symbol_exists(__aarch64__ "" SVMCORE_AARCH64)
if(SVMCORE_AARCH64)
  add_simd_level(neon)
else()
  add_simd_level(baseline)
endif()
if(SVMCORE_X86_64)
  add_simd_level(avx2 -mavx2 -mfma)
  # The intrinsics in the headers of GCC 12 set off its own warning.
  add_simd_level(avx512 -mavx512f -mavx512dq -mavx512vl -mfma -Wno-uninitialized
                 $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)
endif()

if(SVMCORE_PYTHON)
  set(PYBIND11_FINDPYTHON ON)
  find_package(pybind11 3 CONFIG REQUIRED)
  file(GLOB binding_sources CONFIGURE_DEPENDS src/cpp/bindings/*.cpp)
  if(APPLE AND ZIG_TARGET)
    set(CMAKE_SHARED_MODULE_CREATE_CXX_FLAGS -shared)  # Zig crashes on -bundle; Python loads both
  endif()
  pybind11_add_module(_core NO_EXTRAS ${binding_sources})
  target_link_libraries(_core PRIVATE svmcore_core)
  if(NOT SVMCORE_SANITIZE)
    target_compile_options(_core PRIVATE -O2)
  endif()
  target_compile_definitions(_core PRIVATE
    SVMCORE_COMPILER="${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION}")
  install(TARGETS _core DESTINATION svmcore)
endif()

if(SVMCORE_CPP_TESTS)
  enable_testing()
  add_subdirectory(tests/cpp)
endif()
