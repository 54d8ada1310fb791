"""A video of an episode, with Waylog's tracks and the state of its task drawn on each frame."""

import base64
import io

import av
from PIL import Image, ImageDraw, ImageFont

RATE, PANEL = 4, 112
"""Frames a second, and the height in pixels of the text under the picture."""
COLOURS = {"seen": "lime", "satisfied": "lime", "hidden": "yellow", "pending": "white"}
FONT = ImageFont.load_default(14)


class Video:
    """An MP4 file that is being written. Use it in a `with` block."""

    def __init__(self, path, memory):
        self.file, self.memory = av.open(path, "w"), memory
        self.stream = self.file.add_stream("libx264", RATE, {"preset": "veryfast"})

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.file.mux(self.stream.encode())
        self.file.close()

    def add(self, frame):
        """Add a frame that Waylog has just taken in."""
        picture = Image.open(io.BytesIO(base64.b64decode(frame["image"])))
        canvas = picture.crop((0, 0, picture.width, picture.height + PANEL))
        draw, [task] = ImageDraw.Draw(canvas), self.memory.tasks().tasks
        tracks = task.tracks.get("camera", ())
        for track in (track for track in tracks if track.box):
            colour = COLOURS.get(track.state, "red")
            draw.rectangle(track.box, outline=colour)
            draw.text(track.box[:2], track.name, colour, FONT, "lb", stroke_width=1, stroke_fill="black")

        states = ", ".join(f"{track.name} {track.state}" for track in tracks)
        lines = [(f"{frame['time']:.2f} s   {states}", "white")]
        for goal in task.goals:
            text = f"{goal.fact[0]}({', '.join(goal.fact[1:])})   {goal.status}   {goal.reason or ''}"
            lines.append((text, "yellow" if goal.reason else COLOURS.get(goal.status, "red")))
        for skill in filter(None, [task.active, *task.queue]):
            role = ("active" if skill is task.active else "queued") + " repair" * skill.repair
            lines.append((f"{role}: {skill.instruction}", "orange" if skill.repair else "white"))
        for row, (text, colour) in enumerate(lines):
            draw.text((8, picture.height + 6 + 20 * row), text, colour, FONT)

        if not self.stream.codec_context.is_open:
            self.stream.width, self.stream.height = canvas.size
        self.file.mux(self.stream.encode(av.VideoFrame.from_image(canvas)))
