"""A folder of images as a recording from one camera, with its depth and its trajectory."""

import hashlib
import heapq
import math
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np

from waylog.connectors.choices import Choice, log_choices
from waylog.connectors.files.errors import file_error
from waylog.connectors.files.frame_files import FrameFiles, read_image_file
from waylog.connectors.files.image_listing import ImageFile, ImageListing, are_times, is_image_list
from waylog.connectors.files.options import DEFAULT_FRAME_INTERVAL, NO_POSES_HINT, FrameSampler, IngestOptions
from waylog.connectors.files.photos import exif_time, picture_sizes
from waylog.connectors.files.trajectory import Trajectory
from waylog.connectors.files.trajectory_files import PoseRows, is_trajectory, read_pose_rows
from waylog.connectors.files.written_times import NO_ZONE, WrittenTime, read_times
from waylog.connectors.ros2.messages.poses import PoseSampler
from waylog.connectors.sources import Recording, file_fingerprint
from waylog.errors import InvalidInputError
from waylog.perception import pictures
from waylog.perception.transform import BASE_TO_OPTICAL, RigidTransform
from waylog.schemas.events import PoseMeasured
from waylog.schemas.fields import MAX_NAME_LENGTH, MAX_TIME, to_note
from waylog.schemas.frames import FrameCaptured
from waylog.schemas.identity import short_hash
from waylog.schemas.ledger import SourceEvent

TRAJECTORY_NAME = re.compile(r".*(truth|pose|traj|odom).*\.(txt|csv|tum)|gt\.txt", re.IGNORECASE)
TIMES_FILES = ("times.txt", "timestamps.txt")
TUM_DEPTH_SCALE = 5000.0
USUAL_DEPTHS = 0.1, 50.0
PROBED_IMAGES = 5
MAX_USUAL_INTERVAL = 1e7


def read_image_folder(path: Path, options: IngestOptions) -> Recording:
    """Open a folder of images, one of TUM's lists or a single photo as a recording."""
    if path.is_file() and not is_image_list(path):
        try:
            pictures.image_size(read_image_file(path))
        except ValueError as error:
            raise InvalidInputError(f"{path} is in no format that Waylog knows: {error}.") from None
    try:
        folder = _ImageFolder(path, options)
        source = folder.fingerprint()
    except OSError as error:
        raise file_error(error, f"Cannot read {error.filename or path}: {error.strerror}.") from error
    if path.is_file() and (map_file := path.with_suffix(".yaml")).is_file():
        why = f"which is read as a photo. If it is a ROS map, give {map_file.name} for a floor plan"
        folder.choices.append(Choice("camera", path.name, why, doubtful=True))
    log_choices(folder.choices)
    no_poses = (
        f"{path} has images, but no poses. {NO_POSES_HINT} A camera that moved needs --trajectory FILE."
    )
    return Recording(
        source,
        folder.events(),
        has_frames=bool(folder.frames),
        needs_detector=bool(folder.frames),
        no_poses_message=None if folder.trajectory or options.pose else no_poses,
        choices=folder.choices,
    )


class _ImageFolder:
    """The frames that a folder gives with these options, and the choices that were made."""

    def __init__(self, path: Path, options: IngestOptions) -> None:
        if len(set(options.cameras)) > 1:
            raise InvalidInputError("A folder is read as one camera, so ingest each --camera by itself.")
        camera = next(iter(options.cameras), None)
        wants_frames = (camera or "").lower() != "none"
        self._options, self._robot = options, options.robot or "robot"
        self._camera = to_note(camera or "").strip("./")[-MAX_NAME_LENGTH:] or "camera"
        self._listing = ImageListing(path, camera if wants_frames else None, options.depth)
        self.choices = self._listing.choices if wants_frames else []
        self._trajectory_file, rows = self._choose_trajectory(path)
        written = self._times(rows)
        timed = self._timed_images(*written)
        self.trajectory = self._read_trajectory(rows, [time for time, _ in timed], written[0])
        has_made_up_times = written[2]  # They say nothing of how alike two images are.
        keeps_all = has_made_up_times and options.every <= DEFAULT_FRAME_INTERVAL
        sampler = FrameSampler(0 if keeps_all else options.every)
        timed.sort(key=lambda frame: frame[0])
        self.frames = [frame for frame in timed if wants_frames and sampler.keeps(None, frame[0])]
        self._depth_scale: float | None = None
        if self.frames:
            if len(self.frames) < len(timed):
                what = f"{len(self.frames)} of the {len(timed)} images"
                why = f"one each {options.every:g} s. --every 0 keeps all"
                self.choices.append(Choice("camera", what, why, option="--every"))
            self.choices += self._check_intrinsics()
            self.choices += self._check_coverage()
            self._depth_scale = self._choose_depth_scale()

    def fingerprint(self) -> str:
        """Return a hash of the options and of the files that are used, wherever the folder lies."""
        trajectory = self._trajectory_file and hashlib.sha256(self._trajectory_file.read_bytes()).hexdigest()
        times = self.trajectory and hashlib.sha256(self.trajectory.times.tobytes()).hexdigest()
        files = hashlib.sha256()
        for time, image in self.frames:
            found = [file_fingerprint(file) for file in (image.path, image.depth) if file and file.is_file()]
            files.update(f"{time} {found}".encode())
        options = self._options.identity | {"trajectory": trajectory, "depth": None}
        return short_hash(files.hexdigest(), times, self._depth_scale, options)

    def events(self) -> Iterator[SourceEvent]:
        """Yield the refused rows of the trajectory, and then the poses and the frames in order of time."""
        sampler, sent = PoseSampler(), None
        poses = filter(sampler.keeps, self.trajectory.poses()) if self.trajectory else ()
        yield from self.trajectory.refusals if self.trajectory else ()
        for item in heapq.merge(self._frames_with_poses(), poses, key=_time_of):
            if isinstance(item, FrameFiles):
                yield item.load_or_refuse()
            elif item.time != sent:
                sent = item.time
                yield item

    def _frames_with_poses(self) -> Iterator[PoseMeasured | FrameFiles]:
        """Yield each frame with its files yet to be read, after the robot's pose at its time."""
        options = self._options
        for time, image in self.frames:
            camera = self.trajectory.camera_at(time) if self.trajectory else None
            if self.trajectory and camera:
                yield self.trajectory.pose_event(time, camera)
            elif options.pose and not self.trajectory:
                x, y, yaw = options.pose
                camera = RigidTransform.planar(x, y, yaw) @ BASE_TO_OPTICAL
                yield PoseMeasured(x, y, 0.0, yaw, time=time, robot=self._robot)
            frame = FrameCaptured(
                b"",
                self._camera,
                intrinsics=list(options.intrinsics) if options.intrinsics else None,
                camera_pose=camera.placement if camera else None,
                depth_scale=self._depth_scale or 1000.0,
                time=time,
                robot=self._robot,
            )
            depth = (
                {"depth": image.depth} if self._depth_scale and image.depth and image.depth.exists() else {}
            )
            yield FrameFiles(frame, {"image": image.path, **depth}, presume_upright=True)

    def _choose_trajectory(self, path: Path) -> tuple[Path | None, PoseRows | None]:
        """Return the trajectory that was named, or else one of the folder's, with ground truth first."""
        if named := self._options.trajectory:
            return Path(named), read_pose_rows(Path(named))
        is_folder = path.is_dir() or self._listing.list_file
        files = self._listing.folder.iterdir() if is_folder else ()
        found = [file for file in files if TRAJECTORY_NAME.fullmatch(file.name) and is_trajectory(file)]
        used, rows, has_failed = None, None, False
        for file in sorted(found, key=lambda file: ("truth" not in file.name.lower(), file.name)):
            if used or self._options.pose:
                why = f"in favour of {used.name if used else '--pose'}"
                is_doubtful = bool(used and "truth" not in used.name.lower())
                self.choices.append(Choice("poses", file.name, why, False, "--trajectory", is_doubtful))
                continue
            try:
                used, rows = file, read_pose_rows(file)
            except InvalidInputError as error:
                if not has_failed:  # There may be one for each image.
                    why = f"as it cannot be read: {str(error).rstrip('.')}"
                    self.choices.append(Choice("poses", file.name, why, False, "--trajectory", True))
                has_failed = True
        if self._options.pose:
            why = "for a camera that is level and at a height of 0"
            self.choices.append(Choice("poses", "one fixed pose", why, option="--pose"))
        return used, rows

    def _timed_images(
        self, times: list[WrittenTime | None], origin: str, is_doubtful: bool
    ) -> list[tuple[float, ImageFile]]:
        """Return each image with its time, and leave out any that lack one where most have one."""
        images = self._listing.images
        timed = [(time.seconds, image) for time, image in zip(times, images, strict=True) if time]
        if untimed := [image.path.name for time, image in zip(times, images, strict=True) if not time]:
            why = f"one of {len(untimed)} without a time in {origin}"
            self.choices.append(Choice("camera", untimed[0], why, used=False, doubtful=True))
        why = ""
        if (start := self._options.start) is not None:
            first = min(time for time, _ in timed)
            timed = [(round(time - first + start, 6), image) for time, image in timed]
            why, is_doubtful = "moved to begin at --start", False
        elif any(time and time.lacks_zone for time in times):
            why, is_doubtful = NO_ZONE, True
        if len(timed) > 1 and np.median(np.diff(sorted(time for time, _ in timed))) > MAX_USUAL_INTERVAL:
            why, is_doubtful = "which are months apart. A name can give its unit, as in 1500000ns.png", True
        if max(time for time, _ in timed) >= MAX_TIME:
            raise InvalidInputError("--start is too late for these images.")
        self.choices.append(Choice("clock", origin, why, option="--start", doubtful=is_doubtful))
        return timed

    def _times(self, rows: PoseRows | None) -> tuple[list[WrittenTime | None], str, bool]:
        """Return the images' times from the best source that has them, that source, and if it is a guess."""
        images = self._listing.images
        named = [image.time for image in images]
        if self._listing.list_file:
            return named, f"the times in {self._listing.list_file.name}", False
        if are_times(named) and not any(time and time.lacks_zone for time in named):
            return named, "the times in the names", False
        folders = dict.fromkeys([images[0].path.parent, images[0].path.parent.parent, self._listing.folder])
        for file in (folder / name for folder in folders for name in TIMES_FILES):
            if file.is_relative_to(self._listing.folder) and file.is_file():
                if len(listed := read_times(file)) == len(images):
                    return [*listed], f"the times in {file.name}, in order", False
                why = f"as it has {len(listed)} times for {len(images)} images"
                self.choices.append(Choice("clock", file.name, why, used=False, doubtful=True))
        taken = [exif_time(image.path) for image in images]
        has_zones = are_times(taken) and not any(time and time.lacks_zone for time in taken)
        if are_times(named) and not has_zones:
            return named, "the times in the names", False
        if are_times(taken):
            return taken, "the times in EXIF", False
        if rows and rows.times is not None:
            if rows.row_count != len(images):
                raise InvalidInputError(
                    f"The {len(images)} images have no times, and {self._trajectory_file} has "
                    f"{rows.row_count} rows, so they cannot be matched. Put a times.txt in the folder, with "
                    "a time for each image, or put the times in their names."
                )
            by_row = dict(zip(rows.indices, map(WrittenTime, rows.times.tolist()), strict=True))
            return list(map(by_row.get, range(len(images)))), "the trajectory's rows, in order", False
        why = "0 and then a second for each image, as neither names nor EXIF give times"
        return [WrittenTime(float(index)) for index in range(len(images))], why, True

    def _read_trajectory(
        self, rows: PoseRows | None, times: list[float], written: list[WrittenTime | None]
    ) -> Trajectory | None:
        """Return the trajectory. One without times must have a row for each image.

        `written` are the images' times before `--start` moved them.
        """
        if not (rows and self._trajectory_file):
            return None
        if rows.times is None and rows.row_count != len(times):
            raise InvalidInputError(
                f"{self._trajectory_file} has no times, and its {rows.row_count} rows cannot be matched with "
                f"the {len(times)} images. Put a times.txt beside it, with a time for each row."
            )
        if rows.times is not None and self._options.start is not None and rows.row_count == len(times):
            own = set(rows.times.tolist())
            if all(time and time.seconds in own for time in written):  # One clock, so both move.
                rows = rows._replace(times=None)
        trajectory = Trajectory(self._trajectory_file, rows, self._options, times, has_images=True)
        self.choices += trajectory.choices
        return trajectory

    def _check_coverage(self) -> Iterator[Choice]:
        """Yield a doubt if the trajectory has no pose for some of the frames."""
        trajectory = self.trajectory
        if trajectory and (missed := sum(not trajectory.camera_at(time) for time, _ in self.frames)):
            why = (
                f"which run from {self.frames[0][0]:.2f} to {self.frames[-1][0]:.2f}. The poses run from "
                f"{trajectory.times[0]:.2f} to {trajectory.times[-1]:.2f}, and may have gaps"
            )
            what = f"none for {missed} of the {len(self.frames)} frames"
            yield Choice("poses", what, why, option="--start", doubtful=True)

    def _check_intrinsics(self) -> Iterator[Choice]:
        """Yield what is known of the lens, with a doubt if it is missing or does not suit the images."""
        if not (intrinsics := self._options.intrinsics):
            why = "so no depth is used, and what the images show is put where the robot stood"
            yield Choice("calibration", "none", why, option="--intrinsics", doubtful=True)
            return
        sizes = self._image_sizes()
        off_centre = sizes and all(
            max(abs(centre / side - 0.5) for centre, side in zip(intrinsics[2:], sides, strict=True)) > 0.15
            for sides in sizes
        )
        why = f"whose centre is far from that of {sizes[0][0]} by {sizes[0][1]} images" if off_centre else ""
        what = ",".join(f"{value:g}" for value in intrinsics)
        yield Choice("calibration", what, why, option="--intrinsics", doubtful=bool(off_centre))

    def _image_sizes(self) -> list[tuple[int, int]]:
        """Return the stored and upright sizes of the first image that can be read, among the first few."""
        for _, image in self.frames[:PROBED_IMAGES]:
            with suppress(ValueError):
                return picture_sizes(read_image_file(image.path))
        return []

    def _choose_depth_scale(self) -> float | None:
        """Return the depth's units to a metre, or None if the depth cannot be used."""
        files = [image.depth for _, image in self.frames if image.depth]
        if not (files and self._options.intrinsics):
            return None
        problem = ""
        for file in files[:: math.ceil(len(files) / PROBED_IMAGES)]:
            try:
                values = pictures.depth_to_metres(pictures.decode_depth(read_image_file(file)), 1)
            except ValueError as error:
                problem = str(error)
                continue
            if problem := self._shape_problem(*values.shape):
                break
            if values.any():
                return self._scale_for(values[values > 0])
        if not problem:
            return self._options.depth_scale or 1000.0
        self.choices.append(Choice("depth", files[0].parent.name, f"as {problem}", False, "--depth", True))
        return None

    def _shape_problem(self, height: int, width: int) -> str:
        """Return why depth of this size cannot be aligned to the images, or nothing."""
        sizes = self._image_sizes() or [(width, height)]
        if any(math.isclose(width / height, a / b, rel_tol=0.02) for a, b in sizes):
            return ""
        return f"it is {width} by {height} but the images are {sizes[0][0]} by {sizes[0][1]}: not aligned"

    def _scale_for(self, values: pictures.DepthImage) -> float:
        """Return the scale that was given or is usual for such readings, and note what it makes of them."""
        usual = 1.0 if (values % 1).any() else TUM_DEPTH_SCALE if self._listing.list_file else 1000.0
        scale = self._options.depth_scale or usual
        median = float(np.median(values)) / scale
        why = f"which puts the middle reading at {float(f'{median:.3g}'):,g} m"
        is_guess = not self._options.depth_scale and usual != 1
        if is_guess:
            why += f". The files do not say, and {'TUM uses' if self._listing.list_file else 'most use'} that"
        is_doubtful = is_guess or not USUAL_DEPTHS[0] <= median <= USUAL_DEPTHS[1]
        self.choices.append(
            Choice("depth", f"{scale:g} units a metre", why, True, "--depth-scale", is_doubtful)
        )
        return scale


def _time_of(item: PoseMeasured | FrameFiles) -> float:
    return item.event.time if isinstance(item, FrameFiles) else item.time
