#include "repl/hooks.h"

OpenSlotHooks open_slot_hooks;
