/* A full sync tells the replica which slots its shard is moving key by key. Otherwise, after a
 * failover, it would answer for keys that have left, instead of sending ASK.
 *
 * The text is Valkey's: "5>id," for a slot that is migrating, "5<id," for one that is importing. */
#pragma once

void open_slots_init(void);
