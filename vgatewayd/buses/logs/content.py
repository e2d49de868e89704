"""A log's bytes in chunks of bounded size, unzipped if need be, as far as a power cut left them."""

import zlib
from collections import Counter
from collections.abc import Iterator
from itertools import chain
from typing import BinaryIO

from vgatewayd.buses.logs.batches import CUT_SHORT, LogError

CHUNK_BYTES = 2**18
MAX_LINE_MEGABYTES = 16  # It also limits the zeros that a power cut may leave in place of data.

_GZIP_START = b"\x1f\x8b"
_MOST_ZIPPED_ZEROS = 2**18  # Valid gzip data has fewer zeros in a row than this.
_GZIP_FORMAT = 16 + zlib.MAX_WBITS


def read_chunks(file: BinaryIO, defects: Counter[str]) -> Iterator[bytes]:
    first = file.read(CHUNK_BYTES)
    chunks = chain([first], iter(lambda: file.read(CHUNK_BYTES), b""))
    return _unzip(chunks, defects) if first.startswith(_GZIP_START) else chunks


def _unzip(chunks: Iterator[bytes], defects: Counter[str]) -> Iterator[bytes]:
    """Trailing zeros are held back, since those left by a power cut would unzip to false lines."""
    member, zeros = zlib.decompressobj(_GZIP_FORMAT), b""
    for chunk in chunks:
        if not (body := chunk.rstrip(b"\0")):
            zeros = (zeros + chunk)[:_MOST_ZIPPED_ZEROS]
            continue
        zipped, zeros = zeros + body, chunk[len(body) :]
        try:
            while zipped:
                if member.eof:
                    member, zipped = zlib.decompressobj(_GZIP_FORMAT), zipped.lstrip(b"\0")
                while content := member.decompress(zipped, CHUNK_BYTES):
                    yield content
                    zipped = b"" if member.eof else member.unconsumed_tail
                zipped = member.unused_data
        except zlib.error as error:
            raise LogError(
                f"its gzip data is damaged ({error}); copy it again,"
                " or save what is left of it with `zcat`"
            ) from error
    try:
        content = member.decompress(zeros)
    except zlib.error:
        content = b""
    if member.eof:
        yield content
    else:
        defects[CUT_SHORT] = 1


def whole_lines(chunks: Iterator[bytes]) -> Iterator[bytes]:
    """Chunks that close with a line end, and then whatever follows the last line end."""
    rest = b""
    for chunk in chunks:
        end = max(chunk.rfind(b"\n"), chunk.rfind(b"\r")) + 1
        if end:
            yield (rest + chunk[:end]).replace(b"\0", b"\n")
            rest = b""
        rest += chunk[end:]
        if len(rest) > MAX_LINE_MEGABYTES * 2**20:
            raise LogError(
                f"has a line over the limit of {MAX_LINE_MEGABYTES} MB; cut the file before it"
            )
    yield rest.strip(b"\0\x1a \t")
