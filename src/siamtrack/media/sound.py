"""Carry a video's sound over to a clip of it."""

from collections.abc import Iterator
from typing import NamedTuple

import av
from av.container import InputContainer, OutputContainer

from siamtrack.media.decoding import packets
from siamtrack.media.footage import ignore

# What players accept in each container. Other sound is encoded again, as AAC.
_USUAL = {"aac", "ac3", "alac", "eac3", "mp3"}
_PCM = {f"pcm_{kind}{order}" for kind in ("s16", "s24", "s32", "f32") for order in ("le", "be")}
_COPIED = {"mp4": _USUAL, "mov": _USUAL | _PCM, "matroska": _USUAL | {"flac", "mp2", "opus", "vorbis"}}
_AAC_RATES = 8000, 11025, 16000, 22050, 24000, 32000, 44100, 48000
_AAC_BITS = 96_000  # a second, for each channel


class SoundSource(NamedTuple):
    container: InputContainer
    start: float  # the time in the container's own stamps, in seconds, at which the clip begins


class _Track:
    """One stream of sound."""

    def __init__(self, source: av.AudioStream, output: OutputContainer, start: float) -> None:
        self._source = source
        self._output = output
        self._tick = float(source.time_base or 1)
        self._shift = -round(start / self._tick)
        self._next: int | None = None  # the stamp at which the latest packet ends
        codec = source.codec_context
        self._copied = codec.codec.canonical_name in _COPIED[output.format.name]
        if self._copied:
            self._stream = output.add_stream_from_template(source, opaque=True)
        else:
            rate = codec.sample_rate if codec.sample_rate in _AAC_RATES else _AAC_RATES[-1]
            layout = {1: "mono", 6: "5.1"}.get(codec.channels, "stereo")
            self._stream = output.add_stream("aac", rate, layout=layout)
            self._stream.codec_context.bit_rate = _AAC_BITS * self._stream.codec_context.channels
        if source.language:
            self._stream.metadata["language"] = source.language

    def restamp(self, packet: av.Packet) -> float:
        """Move a packet to the clip's time, and return that in seconds."""
        stamp = (self._next or 0) if packet.pts is None else packet.pts + self._shift
        if self._next is not None and (self._next - stamp) * self._tick > 0.5:  # joined recordings each start again
            self._shift += self._next - stamp
            stamp = self._next
        elif self._next is not None:
            stamp = max(stamp, self._next - (packet.duration or 1) + 1)
        packet.pts = stamp
        packet.dts = stamp
        self._next = stamp + (packet.duration or 1)
        return stamp * self._tick

    def write(self, packet: av.Packet) -> None:
        if self._copied:
            packet.stream = self._stream
            self._output.mux(packet)
            return
        try:
            frames = self._source.codec_context.decode(packet)
        except av.FFmpegError:  # a damaged packet leaves a silence
            return
        for frame in frames:
            self._output.mux(self._stream.encode(frame))

    def flush(self) -> None:
        if not self._copied:
            self._output.mux(self._stream.encode(None))


class Sound:
    """All of a source's sound, written as the clip's pictures are, so that the two lie side by side in the file."""

    def __init__(self, source: SoundSource, output: OutputContainer) -> None:
        streams = [each for each in source.container.streams.audio if getattr(each.codec_context, "sample_rate", 0)]
        self._tracks = {stream.index: _Track(stream, output, source.start) for stream in streams}
        self._packets = self._read(source.container) if streams else iter(())
        self._waiting: list[tuple[float, _Track, av.Packet]] = []

    def _read(self, container: InputContainer) -> Iterator[tuple[float, _Track, av.Packet]]:
        for packet in packets(container, None, ignore):
            track = self._tracks.get(packet.stream_index)
            if track:
                time = track.restamp(packet)
                length = float((packet.duration or 0) * (packet.time_base or 0))
                if time + length >= 0:  # a codec needs the packet before the first too
                    yield time, track, packet

    def write_until(self, seconds: float) -> None:
        # A file may hold a second or so of one stream before the same second of another.
        while not self._waiting or self._waiting[-1][0] < seconds + 2:
            coming = next(self._packets, None)
            if coming is None:
                break
            self._waiting.append(coming)
        due = [each for each in self._waiting if each[0] < seconds]
        self._waiting = [each for each in self._waiting if each[0] >= seconds]
        for _, track, packet in due:
            track.write(packet)

    def finish(self, seconds: float) -> None:
        self.write_until(seconds)
        for track in self._tracks.values():
            track.flush()
