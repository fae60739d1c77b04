# Writes to OUTPUT the C file that says what is being built, unless it says so already.
# Only the tree's own repository counts: an unpacked archive may lie inside another.
set(GIT git --no-optional-locks --git-dir=.git)
execute_process(COMMAND ${GIT} rev-parse HEAD OUTPUT_VARIABLE COMMIT ERROR_QUIET)
execute_process(COMMAND ${GIT} status --porcelain --untracked-files=no OUTPUT_VARIABLE CHANGES
                ERROR_QUIET)
if(COMMIT MATCHES "^[0-9a-f]+\n$")
  string(SUBSTRING ${COMMIT} 0 8 COMMIT)
else()
  set(COMMIT 00000000)
endif()
string(COMPARE NOTEQUAL "${CHANGES}" "" DIRTY)
file(CONFIGURE OUTPUT ${OUTPUT} CONTENT [[
#include "base/version.h"

const char build_commit[] = "@COMMIT@", build_flavour[] = "@FLAVOUR@";
const int build_is_dirty = @DIRTY@;
]] @ONLY)
