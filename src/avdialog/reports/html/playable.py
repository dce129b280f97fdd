"""Finding what browsers cannot play in a recording, from its header alone.

A browser that lacks one of a file's codecs plays the other track, and reports no error. This reads
no frame and imports no decoder, since a page may have thousands of clips.
"""

from collections.abc import Iterator
from typing import BinaryIO

from avdialog.media.container import ContainerPart, matroska_tracks
from avdialog.media.files import MediaFile
from avdialog.media.mp4_tracks import SAMPLE_TABLES, whole_file

_PLAYED = {
    *("avc1", "avc3", "vp08", "vp09", "av01", "mp4a", ".mp3", "Opus", "fLaC"),
    *("V_MPEG4/ISO/AVC", "V_VP8", "V_VP9", "V_AV1"),
    *("A_AAC", "A_OPUS", "A_VORBIS", "A_FLAC", "A_MPEG/L3"),
}
_NAMES = {
    **dict.fromkeys(("mp4v", "V_MPEG4/ISO/ASP"), "MPEG-4 Part 2"),
    **dict.fromkeys(("hvc1", "hev1", "V_MPEGH/ISO/HEVC"), "HEVC"),
    **dict.fromkeys(("ac-3", "A_AC3"), "AC-3"),
    **dict.fromkeys(("ec-3", "A_EAC3"), "E-AC-3"),
}
#: Baseline, Main, Extended and High. Later profiles have more bits, or more colour.
_H264_PROFILES = (66, 77, 88, 100)
_OTHER_H264 = "H.264 beyond 8-bit 4:2:0"
#: The fixed fields of a visual and of an audio sample entry, which come before its boxes.
_VISUAL_FIELDS, _AUDIO_FIELDS = 78, 28
_AAC_TYPES = (0x40, 0x66, 0x67, 0x68)
_OTHER_CONTAINERS = {b"RIFF": "AVI", b"FLV\x01": "FLV", b"\0\0\1\xba": "MPEG", b"0&\xb2u": "WMV"}


def unplayed_codecs(file: MediaFile) -> list[str]:
    """Name the codecs or the container of a recording that not every browser plays."""
    with file.long().open() as stream:
        head = stream.read(12)
        if head.startswith(b"\x1a\x45\xdf\xa3"):
            codecs = list(_matroska_codecs(stream))
        elif head[4:8] in (b"ftyp", b"moov", b"mdat", b"free", b"wide", b"skip"):
            codecs = list(_mp4_codecs(stream))
        else:
            codecs = [_OTHER_CONTAINERS[head[:4]]] if head[:4] in _OTHER_CONTAINERS else []
    return [_NAMES.get(name, name) for name in dict.fromkeys(codecs) if name not in _PLAYED]


def _mp4_codecs(stream: BinaryIO) -> Iterator[str]:
    for track in whole_file(stream).find(b"moov", b"trak"):
        if not any(
            each.read()[8:12] in (b"vide", b"soun") for each in track.find(b"mdia", b"hdlr")
        ):
            continue
        for table in track.find(*SAMPLE_TABLES, b"stsd"):
            name = table.read()[12:16].decode("latin-1")
            for entry in table.find(None, skip=8):
                if name.startswith("avc"):
                    configs = entry.find(b"avcC", skip=_VISUAL_FIELDS)
                    name = name if all(_is_common_h264(each) for each in configs) else _OTHER_H264
                elif name == "mp4a" and not all(
                    map(_is_aac, entry.find(b"esds", skip=_AUDIO_FIELDS))
                ):
                    name = "MP4 sound other than AAC"
            yield name


def _matroska_codecs(stream: BinaryIO) -> Iterator[str]:
    for track in matroska_tracks(stream):
        for codec in track.find(b"\x86"):
            name = codec.read().rstrip(b"\0").decode("latin-1")
            if name == "V_MPEG4/ISO/AVC" and not all(map(_is_common_h264, track.find(b"\x63\xa2"))):
                yield _OTHER_H264
            elif name.startswith(("V_", "A_")):
                yield name


def _is_common_h264(config: ContainerPart) -> bool:
    return int.from_bytes(config.read()[1:2]) in _H264_PROFILES


def _is_aac(descriptors: ContainerPart) -> bool:
    """Read the object type of an `esds` box, by ISO 14496-1, 7.2.6."""
    data, at = descriptors.read(), 4
    for fixed_fields in (3, 0):  # of the stream's descriptor, and then of the decoder's
        at += 1
        while data[at : at + 1] >= b"\x80":  # a length, of seven bits a byte
            at += 1
        at += 1 + fixed_fields
    return int.from_bytes(data[at : at + 1]) in _AAC_TYPES
