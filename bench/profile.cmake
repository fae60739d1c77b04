# Profile-guided optimisation, with GCC 11 or later. A release first builds the training flavour
# inside its own folder and runs bench/train.py on it. -DBRISK_PROFILE=OFF makes for a quick build.
option(BRISK_PROFILE "Optimise the release by a profile" ON)

if(BRISK_FLAVOUR STREQUAL "training")
  target_compile_options(brisk PRIVATE -fprofile-generate=${CMAKE_BINARY_DIR}/profile
                         -fprofile-prefix-path=${CMAKE_BINARY_DIR})
  target_link_options(brisk PUBLIC -fprofile-generate)
elseif(BRISK_FLAVOUR STREQUAL "release" AND BRISK_PROFILE AND NOT CMAKE_CROSSCOMPILING
       AND CMAKE_C_COMPILER_ID STREQUAL "GNU" AND CMAKE_C_COMPILER_VERSION VERSION_GREATER_EQUAL 11)
  find_program(PYTHON python3 HINTS /usr/bin REQUIRED)
  set(TRAINING ${CMAKE_BINARY_DIR}/training)
  file(GLOB_RECURSE TRAINING_INPUTS CONFIGURE_DEPENDS src/*.h bench/*.ini)
  add_custom_command(
    OUTPUT ${TRAINING}/trained
    COMMAND ${CMAKE_COMMAND} -S . -B ${TRAINING} -G ${CMAKE_GENERATOR} -DBRISK_FLAVOUR=training
            -DCMAKE_C_COMPILER=${CMAKE_C_COMPILER} --log-level=WARNING
    COMMAND ${CMAKE_COMMAND} --build ${TRAINING} --target brisk-engine
    COMMAND ${CMAKE_COMMAND} -E rm -rf ${TRAINING}/profile
    COMMAND ${PYTHON} -m bench.train ${TRAINING}/brisk-engine
    COMMAND ${CMAKE_COMMAND} -E touch ${TRAINING}/trained
    DEPENDS ${SOURCES} ${TRAINING_INPUTS}
    WORKING_DIRECTORY ${CMAKE_SOURCE_DIR}
    COMMENT "Training a profile"
    USES_TERMINAL)
  set_source_files_properties(${SOURCES} PROPERTIES OBJECT_DEPENDS ${TRAINING}/trained)
  # Code that the training never ran, or ran seldom, is still optimised for speed.
  set(USE_PROFILE -fprofile-use=${TRAINING}/profile -fprofile-prefix-path=${CMAKE_BINARY_DIR}
      -fprofile-partial-training -fprofile-correction --param=hot-bb-count-ws-permille=1000
      -Wno-missing-profile)
  target_compile_options(brisk PRIVATE ${USE_PROFILE})
  target_link_options(brisk PUBLIC ${USE_PROFILE})
endif()
