"""Starting a stream's cued events when the model's speech makes them due."""

from avdialog.protocols.duplex.playback import Playback
from avdialog.protocols.duplex.stream_buffer import StreamBuffer

#: Seconds between two searches of the model's output. With a chunk and the time that it takes to
#: tell speech from a click, it is less than any event's delay.
_INTERVAL = 0.2


class EventScheduler:
    """Watches one attempt's playback, and moves the buffer's cued events forward."""

    def __init__(self, buffer: StreamBuffer, playback: Playback, *, by_text: bool = True) -> None:
        """Without `by_text`, only sound counts as the model's speech."""
        self._buffer, self._playback, self._by_text = buffer, playback, by_text
        #: Whether an event has followed a text that had no sound.
        self.has_followed_text = False
        self._event = buffer.timeline.next_event()
        #: The input has been read up to here, and the output searched when it was read to there.
        self._read = self._searched = 0.0

    def follow(self, time: float) -> None:
        """Start the events that are due, before the input is read up to `time`."""
        buffer, playback = self._buffer, self._playback
        while (event := self._event) and time >= event.listen_from + event.after:
            if time < min(self._searched + _INTERVAL, event.start):
                break
            self._searched = time
            # Nothing is fixed before it must be, since text may yet get a sound that starts later.
            since = max(event.listen_from, self._read - event.after - _INTERVAL)
            by_sound = event.due(playback.sound_onset(since))
            due = min(by_sound, event.due(playback.text_onset(since) if self._by_text else None))
            if due > time + _INTERVAL:
                break
            self.has_followed_text |= due < by_sound
            start = min(max(due, round(self._read, 3)), event.start)
            buffer.timeline = buffer.timeline.with_start(start)
            playback.end, self._event = buffer.end, buffer.timeline.next_event()
        self._read = time
