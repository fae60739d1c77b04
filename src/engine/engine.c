#include "engine/engine.h"

#include "engine/dispatch.h"

void engine_init(size_t workers) {
    headers_init();
    commands_init();
    databases_init();
    executors_init(workers);
    dispatch_init();
}
