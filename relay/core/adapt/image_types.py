"""The MIME type of an image, from the signature at the start of its data."""

import binascii
import re

SVG_MIME_TYPE = "image/svg+xml"
# Enough base64 for every signature, and a multiple of 4.
HEADER_LENGTH = 200

_SIGNATURES = {
    "image/png": rb"\x89PNG\r\n",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/gif": rb"GIF8[79]a",
    "image/webp": rb"RIFF....WEBP",
    "image/bmp": rb"BM....\0\0\0\0",
    "image/tiff": rb"II\*\0|MM\0\*",
    "image/x-icon": rb"\0\0\x01\0",
    "image/avif": rb"....ftypavi[fs]",
    "image/heic": rb"....ftyphe[iv][cx]",
    SVG_MIME_TYPE: rb"(?:\xef\xbb\xbf)?\s*<(?:svg|\?xml|!--|!DOCTYPE svg)",
}
_MIME_TYPES = tuple(_SIGNATURES)
_SIGNATURE_PATTERN = b"(?s)" + b"|".join(b"(%b)" % signature for signature in _SIGNATURES.values())


def detect_image_type(data: str) -> str | None:
    """Return the MIME type of base64 `data`, or None if its signature is not recognized."""
    try:
        match = re.match(_SIGNATURE_PATTERN, binascii.a2b_base64(data[:HEADER_LENGTH]))
    except ValueError:
        return None
    return _MIME_TYPES[match.lastindex - 1] if match and match.lastindex else None
