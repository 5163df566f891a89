"""A case's videos, encoded alike and well enough to keep their noise.

Tablets play only H.264 with colour at half resolution (4:2:0), which wipes out the colour noise of
a path tracer. Where that would cost too much, each frame is sent as a grey mosaic of its red,
green and blue planes, and the browser puts them together again.

Every frame is then padded to its largest size among the arms, so the files have one length and
even their index tables are the same.
"""

import io
import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import IO, Any, cast

import av
import numpy as np
from numpy.typing import NDArray

from inference.errors import InputError
from studies.design.media.packing import PackedCase

RgbFrame = NDArray[np.uint8]
"""(height, width, 3) sRGB."""

MIN_PSNR_DB = 40.0
MARGIN_DB = 1.0
"""Browsers round differently from the decoder that is measured here."""
FILLER_NAL_BYTES = 6
"""A length, the type of filler data (H.264, table 7-1) and the stop bit."""
MUXER_OPTIONS = {"write_btrt": "0"}


@dataclass(frozen=True)
class VideoSource:
    frames: Callable[[], Iterable[RgbFrame]]
    """Starts from the first frame each time that it is called."""
    frame_count: int
    frames_per_s: Fraction


@dataclass(frozen=True)
class VideoEncoding:
    mosaic: bool
    quantiser: int


ENCODINGS_BY_BIT_RATE = [VideoEncoding(False, 12), VideoEncoding(True, 14), VideoEncoding(True, 6)]


def open_video_source(open_file: Callable[[], IO[bytes]]) -> VideoSource:
    """Return the video in a file. `open_file` is called again for each pass over its frames."""

    def iter_frames() -> Iterator[RgbFrame]:
        with open_file() as file, av.open(file, "r") as container:
            for picture in container.decode(video=0):
                yield cast(RgbFrame, picture.to_ndarray(format="rgb24"))

    with open_file() as file, av.open(file, "r") as container:
        stream = container.streams.video[0]
        declared_rate = stream.average_rate or stream.guessed_rate or 25
        rate = Fraction(float(declared_rate)).limit_denominator(1001)
        # Decoded, since a file that was cut between key frames has packets that give no picture.
        return VideoSource(iter_frames, sum(1 for _ in container.decode(stream)), rate)


def pack_videos(arms: Mapping[str, VideoSource]) -> PackedCase:
    """Encode all arms with the lowest bit rate at which each reaches `MIN_PSNR_DB`."""
    width, height = _get_shared_size(arms.values())
    # Containers round a rate differently.
    rate = max(clip.frames_per_s for clip in arms.values())
    arms = {arm: replace(clip, frames_per_s=rate) for arm, clip in arms.items()}
    for encoding in ENCODINGS_BY_BIT_RATE:
        files = {}
        for arm, clip in arms.items():
            file = _encode_video(clip, encoding)
            if _compute_psnr_db(file, clip, encoding) < MIN_PSNR_DB + MARGIN_DB:
                break
            files[arm] = file
        else:
            clip = next(iter(arms.values()))
            layout = {
                "kind": "video",
                "width": width,
                "height": height,
                "mosaic": encoding.mosaic,
                "frames": clip.frame_count,
                "frames_per_s": float(clip.frames_per_s),
            }
            return PackedCase(layout, _pad_to_equal_frame_sizes(files))
    raise InputError(f"Its videos could not be encoded at {MIN_PSNR_DB:.0f} dB.")


def _get_shared_size(clips: Iterable[VideoSource]) -> tuple[int, int]:
    shapes = {(*next(iter(clip.frames())).shape[1::-1], clip.frame_count) for clip in clips}
    if len(shapes) > 1:
        description = " and ".join(f"{count} frames of {w}×{h}" for w, h, count in sorted(shapes))
        raise InputError(f"Its videos differ: {description}.")
    width, height, _ = shapes.pop()
    return width, height


def _to_video_frame(frame: RgbFrame, encoding: VideoEncoding) -> av.VideoFrame:
    height, width, _ = frame.shape
    if not encoding.mosaic:
        even = np.pad(frame, [(0, height % 2), (0, width % 2), (0, 0)], mode="edge")
        picture = av.VideoFrame.from_ndarray(even, format="rgb24")
        return picture.reformat(format="yuv420p", dst_colorspace="ITU709", interpolation="AREA")
    luma = np.rint(np.arange(256) * 219 / 255 + 16).astype(np.uint8)[frame]
    planes = np.full((3 * height, 2 * width), 128, np.uint8)
    planes[:height, :width] = luma[..., 0]
    planes[:height, width:] = luma[..., 1]
    planes[height : 2 * height, :width] = luma[..., 2]
    return av.VideoFrame.from_ndarray(planes, format="yuv420p")


def _to_rgb_array(
    picture: av.VideoFrame, original: RgbFrame, encoding: VideoEncoding
) -> NDArray[Any]:
    height, width, _ = original.shape
    if not encoding.mosaic:
        return picture.to_ndarray(format="rgb24", src_colorspace="ITU709")[:height, :width]
    luma = picture.to_ndarray()
    planes = [luma[:height, :width], luma[:height, width:], luma[height : 2 * height, :width]]
    return ((np.stack(planes, axis=-1).astype(np.float32) - 16) * (255 / 219)).clip(0, 255)


def _encode_video(clip: VideoSource, encoding: VideoEncoding) -> bytes:
    # A fixed pattern of key frames, or the pattern would follow the noise. At these bit rates
    # CABAC is slow to decode, and the noisiest arm would stutter.
    settings = (
        f"qp={encoding.quantiser}:keyint={math.ceil(clip.frames_per_s)}:scenecut=0:bframes=0:"
        "cabac=0:no-deblock=1:psy=0:dct-decimate=0:deadzone-inter=6:deadzone-intra=6:"
        "colormatrix=bt709:colorprim=bt709:transfer=iec61966-2-1"
    )
    file = io.BytesIO()
    with av.open(file, "w", format="mp4") as container:
        options = {"preset": "veryfast", "x264-params": settings}
        stream = container.add_stream("libx264", rate=clip.frames_per_s, options=options)
        for index, frame in enumerate(clip.frames()):
            picture = _to_video_frame(frame, encoding)
            if index == 0:
                codec = stream.codec_context
                codec.width, codec.height = picture.width, picture.height
            container.mux(stream.encode(picture))
        container.mux(stream.encode())
    return file.getvalue()


def _compute_psnr_db(file: bytes, clip: VideoSource, encoding: VideoEncoding) -> float:
    with av.open(io.BytesIO(file), "r") as container:
        errors = [
            np.square(_to_rgb_array(picture, frame, encoding) - frame.astype(np.float32)).mean()
            for picture, frame in zip(container.decode(video=0), clip.frames(), strict=True)
        ]
    return 10 * math.log10(255**2 / max(float(np.mean(errors)), 1e-6))


def _pad_to_equal_frame_sizes(files: Mapping[str, bytes]) -> dict[str, bytes]:
    def read_frame_sizes(file: bytes) -> list[int]:
        with av.open(io.BytesIO(file), "r") as container:
            return [packet.size for packet in container.demux(video=0) if packet.size]

    sizes = np.max([read_frame_sizes(file) for file in files.values()], axis=0) + FILLER_NAL_BYTES
    return {arm: _pad_frames(file, sizes.tolist()) for arm, file in files.items()}


def _pad_frames(file: bytes, sizes: list[int]) -> bytes:
    padded = io.BytesIO()
    with (
        av.open(io.BytesIO(file), "r") as source,
        av.open(padded, "w", format="mp4", container_options=MUXER_OPTIONS) as target,
    ):
        stream = target.add_stream_from_template(source.streams.video[0])
        for packet, size in zip(source.demux(video=0), sizes, strict=False):
            filler = b"\x0c" + b"\xff" * (size - packet.size - FILLER_NAL_BYTES) + b"\x80"
            padded_packet = av.Packet(bytes(packet) + len(filler).to_bytes(4) + filler)
            padded_packet.pts, padded_packet.dts, padded_packet.duration = (
                packet.pts,
                packet.dts,
                packet.duration,
            )
            padded_packet.time_base, padded_packet.is_keyframe = (
                packet.time_base,
                packet.is_keyframe,
            )
            padded_packet.stream = stream
            target.mux(padded_packet)
    return padded.getvalue()
