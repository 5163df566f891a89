"""Reads stills and videos, and drops their metadata."""

from collections.abc import Iterator
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from inference.errors import InputError

STILL_SUFFIXES = (".png", ".jpg", ".jpeg")
VIDEO_SUFFIXES = (".mp4", ".m4v", ".mov", ".webm", ".mkv", ".avi", ".mpg", ".mpeg", ".wmv", ".ogv")
MAX_PIXELS = 8192 * 8192
MAX_VIDEO_FRAMES = 100_000
# Playlists and the like are left out, since they make FFmpeg open other files and addresses.
_DEMUXERS = "mov,matroska,avi,mpeg,mpegts,mpegvideo,asf,ogg,nut"
_COPIED_CODECS = ("h264", "hevc", "vp8", "vp9", "av1", "ffv1")

Pixels = NDArray[np.uint8]


def read_still(path: Path) -> Pixels:
    """Return 8-bit RGB pixels, with EXIF orientation applied and transparency over black."""
    try:
        with Image.open(path, formats=["PNG", "JPEG"]) as source_image:
            _check_size(*source_image.size)
            image = ImageOps.exif_transpose(source_image)
            if image.mode.startswith("I"):  # Pillow would clip 16-bit grey instead of scaling it
                image = Image.fromarray(np.rint(np.asarray(image) / 257).astype(np.uint8))
            black = Image.new("RGBA", image.size, "black")
            return np.asarray(Image.alpha_composite(black, image.convert("RGBA")).convert("RGB"))
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError):
        raise InputError("It is not a PNG or JPEG image, or it is damaged or too large.") from None


def encode_png(pixels: Pixels) -> bytes:
    """Return `pixels` as a PNG file."""
    content = BytesIO()
    Image.fromarray(pixels).save(content, "PNG", compress_level=3)
    return content.getvalue()


def copy_video(source: Path, target: Path) -> tuple[dict[str, Any], Pixels]:
    """Copy only the video stream of `source` losslessly into the Matroska file `target`.

    Return its width, height, frame count and frame rate, and its first frame.
    """
    import av

    try:
        with av.open(source, container_options={"format_whitelist": _DEMUXERS}) as video:
            if not video.streams.video:
                raise InputError("The file has no picture.")
            stream = video.streams.video[0]
            _check_size(stream.codec_context.width, stream.codec_context.height)
            if not (rate := stream.guessed_rate or stream.average_rate):
                raise EOFError
            # A stream copy needs a timestamp on each packet, which only these containers have.
            has_timestamps = video.format.name.startswith(("mov", "matroska"))
            with av.open(target, "w", "matroska", {"fflags": "+bitexact"}) as output:
                if has_timestamps and stream.codec_context.codec.canonical_name in _COPIED_CODECS:
                    packets = _copy_packets(video, stream, output)
                else:
                    packets = _encode_losslessly(video, stream, output, rate)
                frame_count = 0
                for frame_count, packet in enumerate(packets, 1):
                    if frame_count > MAX_VIDEO_FRAMES:
                        raise InputError(f"The video has more than {MAX_VIDEO_FRAMES:,} frames.")
                    output.mux(packet)
            if not frame_count or (has_timestamps and frame_count < stream.frames):
                raise EOFError
        with av.open(target) as written:
            first_frame = next(written.decode(video=0)).to_ndarray(format="rgb24").astype(np.uint8)
    except (av.FFmpegError, EOFError, StopIteration, ValueError):
        raise InputError("The video is damaged, cut short or of an unknown kind.") from None
    height, width, _ = first_frame.shape
    return {
        "width": width,
        "height": height,
        "frames": frame_count,
        "fps": round(float(rate), 3),
    }, first_frame


def _copy_packets(video: Any, stream: Any, output: Any) -> Iterator[Any]:
    target = output.add_stream_from_template(stream, opaque=True)
    for packet in video.demux(stream):
        if packet.is_corrupt:
            raise EOFError
        if packet.size:
            packet.stream = target
            yield packet


def _encode_losslessly(video: Any, stream: Any, output: Any, rate: Any) -> Iterator[Any]:
    source = stream.codec_context
    target = output.add_stream(
        "ffv1", rate, width=source.width, height=source.height, pix_fmt="bgr0"
    )
    for index, frame in enumerate(video.decode(stream)):
        frame.pts, frame.time_base = index, 1 / rate
        yield from target.encode(frame)
    yield from target.encode()


def _check_size(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise InputError(f"It has {width} × {height} pixels; the limit is {MAX_PIXELS:,}.")
