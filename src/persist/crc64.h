/* The checksum of dumps and DUMP payloads: CRC-64 with Jones's polynomial, reflected. */
#pragma once

#include "base/slice.h"

/* Continues a checksum, which starts at zero, over more bytes. */
uint64_t crc64(uint64_t crc, Slice bytes);
