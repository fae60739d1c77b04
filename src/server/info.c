#include "server/info.h"

void info_init(void) {
}
