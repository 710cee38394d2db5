/* Inflating one DEFLATE stream on several CPU threads. */
#ifndef HR_LOADER_RELAY_H
#define HR_LOADER_RELAY_H

#include "codecs/deflate_header.h"
#include "loader/crew.h"

/* How many threads the call and `memory` allow, or 0 if libdeflate on one would be as fast. */
uint64_t hr_relay_width(const hr_call *call, uint64_t memory);

/* Inflates the tile's `encoded` bytes, which HR_DEFLATE_PADDING more follow, into `values`, which
 * has room for its decoded bytes. Sets *length only if the stream is valid, has the right
 * checksum and has enough blocks to share out. Any other is left to the serial decoder. */
HR_NODISCARD hr_status hr_relay_inflate(hr_crew *crew, uint64_t width, const hr_tile *tile,
                                        const uint8_t *encoded, uint8_t *values, size_t *length);

#endif
