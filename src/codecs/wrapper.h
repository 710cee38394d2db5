/* The gzip (RFC 1952) and zlib (RFC 1950) wrappers of a DEFLATE stream, for both devices. */
#ifndef HR_CODECS_WRAPPER_H
#define HR_CODECS_WRAPPER_H

#include "codecs/tile.h"

#define HR_DEFLATE_METHOD 8U

enum {
    HR_GZIP_HEADER_CRC = 0x02,
    HR_GZIP_EXTRA = 0x04,
    HR_GZIP_NAME = 0x08,
    HR_GZIP_COMMENT = 0x10,
    HR_GZIP_RESERVED = 0xe0
};

HR_INLINE uint32_t hr_skip_string(const uint8_t *bytes, uint32_t size, uint32_t at) {
    while (at < size && bytes[at] != 0) {
        at++;
    }
    return at + 1;
}

HR_INLINE hr_fault hr_read_gzip_header(const uint8_t *bytes, uint32_t size, uint32_t *length) {
    uint32_t at = 10;
    if (size < at + 2) {
        return HR_FAULT_TRUNCATED;
    }
    const uint32_t flags = bytes[3];
    if (bytes[0] != 0x1f || bytes[1] != 0x8b || bytes[2] != HR_DEFLATE_METHOD ||
        (flags & HR_GZIP_RESERVED) != 0) {
        return HR_FAULT_WRAPPER;
    }
    if ((flags & HR_GZIP_EXTRA) != 0) {
        at += 2U + bytes[at] + 256U * bytes[at + 1];
    }
    if ((flags & HR_GZIP_NAME) != 0) {
        at = hr_skip_string(bytes, size, at);
    }
    if ((flags & HR_GZIP_COMMENT) != 0) {
        at = hr_skip_string(bytes, size, at);
    }
    *length = at + ((flags & HR_GZIP_HEADER_CRC) != 0 ? 2 : 0);
    return *length <= size ? HR_FAULT_NONE : HR_FAULT_TRUNCATED;
}

HR_INLINE hr_fault hr_read_zlib_header(const uint8_t *bytes, uint32_t size, uint32_t *length) {
    *length = 2;
    if (size < *length) {
        return HR_FAULT_TRUNCATED;
    }
    const uint32_t header = 256U * bytes[0] + bytes[1];
    const bool needs_dictionary = (header & 0x20) != 0;
    const bool valid = header % 31 == 0 && bytes[0] % 16 == HR_DEFLATE_METHOD && bytes[0] / 16 <= 7;
    return valid && !needs_dictionary ? HR_FAULT_NONE : HR_FAULT_WRAPPER;
}

/* Sets *length to the bytes before the DEFLATE stream. */
HR_INLINE hr_fault hr_read_wrapper(uint32_t codec, const uint8_t *bytes, uint32_t size,
                                   uint32_t *length) {
    *length = 0;
    return codec == HR_CODEC_GZIP   ? hr_read_gzip_header(bytes, size, length)
           : codec == HR_CODEC_ZLIB ? hr_read_zlib_header(bytes, size, length)
                                    : HR_FAULT_NONE;
}

/* The bytes after the stream: its checksum, and under gzip then its length. */
HR_INLINE uint32_t hr_trailer_bytes(uint32_t codec) {
    return codec == HR_CODEC_GZIP ? 8 : codec == HR_CODEC_ZLIB ? 4 : 0;
}

HR_INLINE uint32_t hr_little_endian_word(const uint8_t *bytes) {
    return bytes[0] | (uint32_t)bytes[1] << 8 | (uint32_t)bytes[2] << 16 | (uint32_t)bytes[3] << 24;
}

#endif
