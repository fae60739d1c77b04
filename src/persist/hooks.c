#include "persist/hooks.h"

PersistenceHooks persistence_hooks;
