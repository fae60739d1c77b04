cmake_minimum_required(VERSION 3.18)
project(brisk C)

# release: optimised and portable. check: quick to build, with every assertion. asan (which
# includes UBSan) and tsan: the same under the sanitizers. fuzz: asan, by clang, for libFuzzer.
# training: a step on the way to release; see bench/profile.cmake.
set(BRISK_FLAVOUR release CACHE STRING "release, check, asan, tsan or fuzz")

set(CMAKE_C_STANDARD 11)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
add_compile_definitions(_GNU_SOURCE)
add_compile_options(-Wall -Wextra -Werror -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla
                    -Wno-unused-parameter -Wno-missing-field-initializers
                    -ffp-contract=off -ffile-prefix-map=${CMAKE_SOURCE_DIR}=.)
if(CMAKE_C_COMPILER_ID STREQUAL "GNU")
  # These judge branches of inlined code that can't be taken, and differently in each release of
  # GCC. clang-tidy's analyser and the sanitizers cover the same ground.
  add_compile_options(-Wno-array-bounds -Wno-stringop-overflow -Wno-stringop-overread
                      -Wno-maybe-uninitialized)
  add_link_options(-Wno-stringop-overflow -Wno-stringop-overread)
endif()
if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  add_compile_options(-mprfchw) # prefetching to write, which processors without it ignore
  # Given a profile, GCC would copy short runs with `rep movs`, which is slow to start.
  if(CMAKE_C_COMPILER_ID STREQUAL "GNU" AND BRISK_FLAVOUR STREQUAL "release")
    add_compile_options(-mstringop-strategy=libcall)
  endif()
endif()
include_directories(src)

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(LIBRARIES REQUIRED IMPORTED_TARGET liburing libxxhash liblzf openssl luajit)
link_libraries(Threads::Threads m)

if(BRISK_FLAVOUR MATCHES "^(release|training)$")
  add_compile_options(-O2 -fno-plt -fstack-protector)
  add_compile_definitions(NDEBUG)
  if(BRISK_FLAVOUR STREQUAL "release")
    add_compile_options(-g)
    include(CheckIPOSupported)
    check_ipo_supported(RESULT CMAKE_INTERPROCEDURAL_OPTIMIZATION)
  endif()
elseif(BRISK_FLAVOUR STREQUAL "check")
  add_compile_options(-O1 -g1)
elseif(BRISK_FLAVOUR STREQUAL "asan")
  set(SANITIZE -fsanitize=address,undefined -fno-sanitize-recover=all)
elseif(BRISK_FLAVOUR STREQUAL "tsan")
  set(SANITIZE -fsanitize=thread)
  # Lua's errors unwind C frames, which must then leave TSan's own call stack, or it overflows.
  file(GLOB SCRIPTING src/script/*.c)
  set_source_files_properties(${SCRIPTING} PROPERTIES COMPILE_OPTIONS -fexceptions)
  add_compile_options($<$<C_COMPILER_ID:GNU>:-Wno-tsan>) # no fence here is what orders data
elseif(BRISK_FLAVOUR STREQUAL "fuzz")
  set(SANITIZE -fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all)
  add_compile_definitions(__SANITIZE_ADDRESS__=1) # as GCC does by itself
else()
  message(FATAL_ERROR "BRISK_FLAVOUR must be release, check, asan, tsan or fuzz")
endif()

# An object library, not an archive: nothing refers to a family of commands or settings by name.
file(GLOB_RECURSE SOURCES CONFIGURE_DEPENDS src/*.c)
list(FILTER SOURCES EXCLUDE REGEX "src/server/main.c$")
set(REVISION ${CMAKE_BINARY_DIR}/revision.c)
add_custom_target(revision BYPRODUCTS ${REVISION} WORKING_DIRECTORY ${CMAKE_SOURCE_DIR}
                  COMMAND ${CMAKE_COMMAND} -DOUTPUT=${REVISION} -DFLAVOUR=${BRISK_FLAVOUR}
                          -P tools/revision.cmake)
add_library(brisk OBJECT ${SOURCES} ${REVISION})
add_dependencies(brisk revision)
target_link_libraries(brisk PUBLIC PkgConfig::LIBRARIES)
include(bench/profile.cmake)

if(SANITIZE)
  target_compile_options(brisk PUBLIC -O1 -g1 -fno-omit-frame-pointer ${SANITIZE})
  target_link_options(brisk PUBLIC ${SANITIZE})
else()
  pkg_check_modules(JEMALLOC REQUIRED IMPORTED_TARGET jemalloc)
  target_link_libraries(brisk PUBLIC PkgConfig::JEMALLOC)
  target_compile_definitions(brisk PUBLIC BRISK_JEMALLOC)
endif()

add_executable(brisk-server src/server/main.c)
target_link_libraries(brisk-server brisk)

add_executable(brisk-reference EXCLUDE_FROM_ALL tools/reference.c)
target_link_libraries(brisk-reference brisk)

file(GLOB FUZZ_TARGETS CONFIGURE_DEPENDS tests/fuzz/*.c)
add_executable(brisk-fuzz EXCLUDE_FROM_ALL ${FUZZ_TARGETS})
target_link_libraries(brisk-fuzz brisk -fsanitize=fuzzer)

pkg_check_modules(CMOCKA IMPORTED_TARGET cmocka)
if(CMOCKA_FOUND)
  file(GLOB_RECURSE UNIT_TESTS CONFIGURE_DEPENDS tests/unit/*.c)
  add_executable(brisk-unit-tests EXCLUDE_FROM_ALL ${UNIT_TESTS})
  target_include_directories(brisk-unit-tests PRIVATE tests)
  # It has vectors wider than the target's, though only in functions that are inlined.
  set_source_files_properties(tests/unit/ds/kernels_test.c PROPERTIES COMPILE_OPTIONS -Wno-psabi)
  target_link_libraries(brisk-unit-tests brisk PkgConfig::CMOCKA)
endif()

add_subdirectory(bench EXCLUDE_FROM_ALL)
add_subdirectory(tests/simulation EXCLUDE_FROM_ALL)
add_subdirectory(packaging)
