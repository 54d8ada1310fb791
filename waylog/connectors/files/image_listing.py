"""Which files of a folder are a camera's images and which their depth, by TUM's lists or by their names."""

import os
import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from waylog.connectors.choices import Choice
from waylog.connectors.files.text_tables import read_rows
from waylog.connectors.files.written_times import WrittenTime, time_in_cell, time_in_name
from waylog.errors import InvalidInputError

IMAGE_NAME = re.compile(r"[^.].*\.(jpe?g|png|webp|bmp|tiff?|p[pg]m)", re.IGNORECASE | re.DOTALL)
ASSOCIATIONS = re.compile(r"assoc.*\.(txt|csv)", re.IGNORECASE)
COLOUR_LIST, DEPTH_LIST = "rgb.txt", "depth.txt"
DEPTH_WORD = re.compile(r"depth", re.IGNORECASE)
COLOUR_WORD = re.compile(r"rgb|colou?r|image_0?2", re.IGNORECASE)
DERIVED_WORD = re.compile(
    r"(?<![a-z])(mask|label|seg(mentation)?|semantic|instance|confidence|normal|thumb(nail)?|preview"
    r"|disp(arity)?|right|ir|infra(red)?)(?=s?(?![a-z]))",
    re.IGNORECASE,
)
MAX_FOLDER_DEPTH = 3
MAX_DEPTH_GAP, MIN_INTERVAL = 0.2, 0.002


class ImageFile(NamedTuple):
    """An image, with its time and its depth image if it has them."""

    path: Path
    time: WrittenTime | None
    depth: Path | None = None


def natural_sort_key(path: Path) -> list[object]:
    """Return a key that sorts the numbers in file names by value, so that `bag_2` precedes `bag_10`."""
    return [(int(part), "") if part.isdecimal() else (-1, part) for part in re.split(r"(\d+)", path.name)]


def is_image_list(path: Path) -> bool:
    """Return whether the file has the name of one of TUM's lists of colour images."""
    return path.name == COLOUR_LIST or bool(ASSOCIATIONS.fullmatch(path.name))


class ImageListing:
    """One camera's images in a folder, paired with their depth, and the choices that were made.

    `path` is the folder, one of TUM's lists in it, or a single image. `camera` and `depth` name subfolders.
    """

    def __init__(self, path: Path, camera: str | None, depth: str | None) -> None:
        self.folder = path if path.is_dir() else path.parent
        self.choices: list[Choice] = []
        self.list_file: Path | None = None
        """The list that gave the images and their times, if one did."""
        if path.is_dir() and not camera:
            lists = [file for file in sorted(path.iterdir()) if is_image_list(file) and file.is_file()]
            self.list_file = lists[0] if lists else None
        elif path.is_file() and is_image_list(path):
            self.list_file = path
        self._groups = _group_images(self.folder) if path.is_dir() or self.list_file else {"": [path]}
        if self.list_file:
            self.images = list(_read_list(self.list_file))
            what, why = self.list_file.name, f"which lists {len(self.images)} images"
            self.choices.append(Choice("camera", what, why, option="--camera"))
        else:
            self.images = _named(self._choose_camera(camera))
        self._add_depth(depth)
        if self.list_file:
            self._check_inside(with_depth=not depth)

    def _check_inside(self, *, with_depth: bool) -> None:
        """Note a doubt if a list names a file outside its folder, as that too is copied into the log."""
        folder = self.folder.resolve()
        listed = (file for image in self.images for file in (image.path, with_depth and image.depth) if file)
        outside = [file for file in map(os.path.realpath, listed) if not Path(file).is_relative_to(folder)]
        if outside:
            why = f"one of {len(outside)} listed files that lie outside {self.folder}"
            self.choices.append(Choice("camera", outside[0], why, doubtful=True))

    def _choose_camera(self, camera: str | None) -> list[Path]:
        """Return the images of the subfolder that was named, or else of the likeliest colour camera."""
        if camera:
            chosen, files = camera, self._subfolder(camera, "--camera")
            files = [file for file in files if not DEPTH_WORD.search(file.name)] or files
            others = []
        else:
            colour = (name for name in self._groups if not DEPTH_WORD.search(name))
            if not (ranked := sorted(colour, key=self._rank)):
                raise InvalidInputError(
                    f"The folder {self.folder} holds no .mcap, .db3 or .bag file, and no colour images in "
                    "JPEG, PNG, WebP, BMP, TIFF or PPM. Give a bag's folder, a folder of images, or a file."
                )
            chosen, *others = ranked
            files = self._groups[chosen]
        self.choices.append(
            Choice("camera", chosen or str(self.folder), f"with {len(files)} images", option="--camera")
        )
        for other in others:
            is_equal = self._rank(other)[:3] == self._rank(chosen)[:3]
            why = f"with {len(self._groups[other])} images, as a folder is read as one camera"
            self.choices.append(Choice("camera", other or ".", why, False, "--camera", doubtful=is_equal))
        return files

    def _rank(self, name: str) -> tuple[bool, bool, bool, str]:
        is_few = len(self._groups[name]) * 2 < max(map(len, self._groups.values()))
        return bool(DERIVED_WORD.search(name)), is_few, not COLOUR_WORD.search(name), name

    def _subfolder(self, name: str, option: str) -> list[Path]:
        """Return the images that an option names: a group of this folder's, or those of another folder."""
        if files := self._groups.get("" if name == "." else name.rstrip("/")):
            return files
        for folder in (self.folder / name, Path(name)):
            if folder.is_dir() and (files := _images_in(folder)):
                return files
        known = ", ".join(group or "." for group in self._groups) or "none"
        raise InvalidInputError(f"{option} {name} names no folder of images. There are: {known:.500}.")

    def _add_depth(self, depth: str | None) -> None:
        """Pair each image with its depth: from the subfolder named, a list, or a name that says so."""
        if depth and depth.lower() == "none":
            self.images = [image._replace(depth=None) for image in self.images]
            return
        others: list[str] = []
        if depth:
            files = self._subfolder(depth, "--depth")
            self.images = _paired(
                self.images, _named([f for f in files if DEPTH_WORD.search(f.name)] or files)
            )
        elif self.list_file and any(image.depth for image in self.images):
            depth = self.list_file.name
        elif self.list_file and (self.folder / DEPTH_LIST).is_file():
            depth, self.images = DEPTH_LIST, _paired(self.images, list(_read_list(self.folder / DEPTH_LIST)))
        elif names := [name for name in self._groups if DEPTH_WORD.search(name)]:
            depth, *others = sorted(names, key=self._depth_rank)
            self.images = _paired(self.images, _named(self._groups[depth]))
        else:
            return
        count = sum(image.depth is not None for image in self.images)
        why = f"for {count} of the {len(self.images)} images"
        why += (
            "" if count else f", as none has an image's name or number, or is within {MAX_DEPTH_GAP} s of one"
        )
        self.choices.append(Choice("depth", depth, why, option="--depth", doubtful=not count))
        for other in others:
            is_equal = self._depth_rank(other)[:2] == self._depth_rank(depth)[:2]
            self.choices.append(Choice("depth", other, "as a camera has one", False, "--depth", is_equal))

    def _depth_rank(self, name: str) -> tuple[int, bool, int]:
        """Rank depth by how near it lies to the images, and then by whether its name says it is aligned."""
        folders = [self._groups[name][0].absolute().parent, self.images[0].path.absolute().parent]
        shared = len(Path(os.path.commonpath(folders)).parts)
        return -shared, not re.search("align|regist", name, re.IGNORECASE), len(name)


def _images_in(folder: Path) -> list[Path]:
    return sorted(
        (file for file in folder.iterdir() if IMAGE_NAME.fullmatch(file.name)), key=natural_sort_key
    )


def _group_images(root: Path) -> dict[str, list[Path]]:
    """Return the images by subfolder. Depth and masks among others form groups such as `scan/*depth*`."""
    groups: dict[str, list[Path]] = {}
    folders = [root]
    for folder in folders:
        parts = folder.relative_to(root).parts
        by_word: dict[str, list[Path]] = {}
        for file in _images_in(folder):
            word = DEPTH_WORD.search(file.stem) or DERIVED_WORD.search(file.stem)
            by_word.setdefault(word[0].lower() if word else "", []).append(file)
        for kind in by_word.keys() - {"", "depth"}:
            if len(by_word[kind]) < max(2, len(by_word.get("", ())) / 2):  # A photo's name, and no series.
                by_word[""] = sorted([*by_word.get("", ()), *by_word.pop(kind)], key=natural_sort_key)
        for kind, files in by_word.items():
            is_told = not kind or (len(by_word) == 1 and kind in "/".join(parts).lower())
            groups["/".join(parts if is_told else (*parts, f"*{kind}*"))] = files
        if len(parts) < MAX_FOLDER_DEPTH:
            below = (child for child in sorted(folder.iterdir()) if not child.name.startswith((".", "__")))
            folders += [child for child in below if child.is_dir() and os.access(child, os.R_OK | os.X_OK)]
    return groups


def _named(files: Sequence[Path]) -> list[ImageFile]:
    """Return the files with the times in their names, if those are the times at which they were taken."""
    times = [time_in_name(file.stem) for file in files]
    has_times = are_times(times)
    return [ImageFile(file, time if has_times else None) for file, time in zip(files, times, strict=True)]


def are_times(times: Sequence[WrittenTime | None]) -> bool:
    """Return whether most images have a time, and not just their run's date with a serial number."""
    known = [time.seconds for time in times if time]
    return 2 * len(known) > len(times) and max(known) - min(known) >= MIN_INTERVAL * (len(known) - 1)


def _read_list(path: Path) -> Iterator[ImageFile]:
    """Yield the rows of a list: a time and a file, or two of each for colour and depth in either order."""
    has_rows = False
    for line, cells, is_comment, _ in read_rows(path):
        names = [cell.replace("\\", "/") for cell in cells]
        at = [index for index, name in enumerate(names) if IMAGE_NAME.fullmatch(name.rpartition("/")[2])]
        if is_comment or not (at or has_rows):
            continue
        try:
            if not 0 < len(at) <= min(2, len(cells) // 2) or "\0" in "".join(names):
                raise ValueError("a row is a time and an image, and then perhaps a time and a depth image")
            first, *depth = sorted(at, key=lambda index: names[index].lower().count("depth"))
            time = WrittenTime(time_in_cell(cells[first - 1 if at[0] else first + 1]))
        except (ValueError, IndexError) as error:
            raise InvalidInputError(f"Line {line} of {path} cannot be used: {error}.") from None
        has_rows = True
        yield ImageFile(path.parent / names[first], time, path.parent / names[depth[0]] if depth else None)
    if not has_rows:
        raise InvalidInputError(
            f"{path} lists no images. Each row is a time and a file, as in `1.5 rgb/a.png`."
        )


def _paired(images: Sequence[ImageFile], depths: Sequence[ImageFile]) -> list[ImageFile]:
    """Give each image the depth that is nearest in time, or without times that of the same number."""
    timed = sorted((depth.time.seconds, depth.path) for depth in depths if depth.time)
    by_key = {key: depth for depth in depths for key in _pairing_keys(depth.path)}
    counts = [
        Counter(key for file in files for key in _pairing_keys(file.path)) for files in (images, depths)
    ]

    def depth_of(image: ImageFile) -> Path | None:
        keys = (key for key in _pairing_keys(image.path) if all(count[key] == 1 for count in counts))
        namesake = next(map(by_key.get, keys), None)
        if not (image.time and timed) or (namesake and namesake.time == image.time):
            return namesake.path if namesake else None
        index = bisect_left(timed, (seconds := image.time.seconds,))
        gap, path = min((abs(time - seconds), path) for time, path in timed[max(index - 1, 0) : index + 1])
        return path if gap <= MAX_DEPTH_GAP else None

    return [image._replace(depth=depth_of(image)) for image in images]


def _pairing_keys(path: Path) -> list[object]:
    """Return what the names of an image and its depth may share: words and numbers, or the numbers alone."""
    numbers = tuple(map(int, re.findall(r"\d{1,30}", path.stem)))
    words = re.sub(r"depth|rgb|colou?r|[\W_\d]", "", path.stem.lower())
    return [(words, numbers), numbers] if numbers else [words]
