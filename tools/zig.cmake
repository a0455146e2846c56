# A CMake toolchain of the Clang, MinGW headers and static libc++ in PyPI's ziglang package. It
# builds svmcore on Windows, and for Windows and macOS on Linux.
# Python_EXECUTABLE is a Python that has the package, and ZIG_TARGET is in Zig's own notation.
list(APPEND CMAKE_TRY_COMPILE_PLATFORM_VARIABLES Python_EXECUTABLE ZIG_TARGET)
execute_process(
  COMMAND "${Python_EXECUTABLE}" -X utf8 -c "import ziglang; print(ziglang.__path__[0])"
  OUTPUT_VARIABLE zig_folder OUTPUT_STRIP_TRAILING_WHITESPACE ENCODING UTF-8
  COMMAND_ERROR_IS_FATAL ANY)
file(TO_CMAKE_PATH "${zig_folder}" zig_folder)
find_program(ZIG zig PATHS "${zig_folder}" NO_DEFAULT_PATH REQUIRED)

# Without a target, Zig would use every instruction of the processor that it runs on.
set(CMAKE_CXX_COMPILER "${ZIG}" c++ -target ${ZIG_TARGET})
set(CMAKE_CXX_FLAGS_INIT -g0)
set(CMAKE_CXX_CREATE_STATIC_LIBRARY "\"${ZIG}\" ar rcs <TARGET> <OBJECTS>")
set(CMAKE_LINK_DEPENDS_USE_LINKER OFF)
set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)
