/* Refuses writes, and PING so that monitors notice, while the data can't be made durable. */
#pragma once

/* In the order in which they are reported. */
typedef enum DiskTrouble { DISK_SNAPSHOT, DISK_APPEND_ONLY, DISK_TROUBLES } DiskTrouble;

/* Behind the exclusive gate. `error` is the reply, which is copied; NULL clears the trouble. */
void disk_guard_set(DiskTrouble trouble, const char *error);
