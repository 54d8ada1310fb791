"""Every option of every command is given at least once, and has its effect.

A new command or option fails the first test until a line here gives it. Most need one row in `CASES`.
"""

import json
import re
import shlex
import shutil
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from urllib.request import Request, urlopen

import av
import click
import numpy as np
import pytest
from click.testing import CliRunner

from tests.alerts.receiver import receiving
from tests.answers.test_agent import calls, cites_the_last_result, offered
from tests.answers.test_navqa import folder  # noqa: F401
from tests.answers.test_scoring import write_set
from tests.appearance import scenes, stand_in
from tests.cameras.conftest import decoded, encoded, finder  # noqa: F401
from tests.conftest import MODEL
from tests.floor_plans.plans import floor_plan
from tests.map.test_evaluation import write_room, write_street
from tests.openai_server import says, scripted
from tests.pixels.test_cues import answer
from tests.support import Place, caption, eventually, frame, labels, pose, relation, report, task, values
from tools import bags
from tools.bags import COLOUR, DEPTH, START
from tools.broker import free_ports
from tools.camera_messages import CameraMessages
from waylog import Memory
from waylog.cli import main
from waylog.evaluation import repair
from waylog.evaluation.changes import scoring
from waylog.evaluation.clips import hidden, recall
from waylog.models.embedding import DEFAULT_EMBEDDER

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("finder")]

SHARED = "--home home --scope lab --kafka '' --topic-prefix p --kafka-config kafka.properties --milvus ''"
SHARED += " --batch-size 50 --config none"
"""Given to every command. `OVERRIDDEN` is in the environment, so a command fails if it ignores them."""
PRIVACY = "--store-frames --no-store-frames --blank --blank-detector"
"""Every command has these too, but they show only in one that takes frames."""
OVERRIDDEN = {"WAYLOG_HOME": "task.json", "WAYLOG_SCOPE": "other", "WAYLOG_KAFKA": "@"}

PICTURE = encoded(np.full((48, 64, 3), (220, 20, 20), np.uint8))
WATCH = [{"things": [{"name": "block", "box": [10, 10, 30, 30]}]}]
BAG, VIDEO = "ingest drive --scope new", "ingest clip.mp4 --scope new"
ODD = "ingest odd --scope new"
PHOTOS = "ingest photos --scope new --trajectory closure.txt"
CAMERA = f"{BAG} --camera {COLOUR}"
FRAMES, POSES = "log frames --scope new", "log poses --scope new"
SIGNED, SIGNATURE = "--by ada --reason sure; edits", "edits.-1.by,reason"
LATIN_1 = "café".encode("latin-1").decode(errors="surrogateescape")
SETTINGS = {"graph.radius": 2, "search.near": 4}
EVERYTHING = {"kettle", "book", "cup", "lamp", "sofa"}
KITCHEN, OFFICE, LOUNGE = "A kitchen with a kettle.", "An office with a cup.", "A lounge with a sofa."

# The command lines, a path into the JSON of the last one (see `pick`), and the value there.
CASES = [
    (f"{CAMERA} --no-store-frames; log labels --scope new", "value.origin.frame", {None}),
    (f"{CAMERA} --store-frames --blank person --blank-detector none", "rejected", 2),
    (f"{CAMERA} --every 1", "appended.frames", 3),
    (f"{BAG} --robot rover; {POSES}", "value.robot", {"rover"}),
    (f"{BAG} --map-frame odom --origin 10,-5,0; {POSES}", "0.value.x,y", [10, -5]),
    (f"{BAG} --map-frame odom; status --scope new", "frame", "odom"),
    (f"{BAG} --base-frame cam; {POSES}", "value.z", {0.5}),
    (f"{ODD} --clock stamps; {FRAMES}", "0.value.camera_pose", None),
    (f"{ODD} --camera-axes optical; {FRAMES}", "0.value.camera_pose.6", 1),
    (f"{ODD} --after-reset stop", "rejected", 1),
    (f"{BAG} --tf /tf_static; status --scope new", "frame", "odom"),
    (f"{BAG} --tf /tf --tf /tf_static; objects --scope new", "objects.position_source", ["measured"]),
    (f"{BAG} --odometry /visual/odom --tf /tf_static; status --scope new", "frame", "visual_odom"),
    (f"{BAG} --camera {COLOUR} --camera /rear; {FRAMES}", "value.camera", {COLOUR, "/rear"}),
    (f"{CAMERA} --camera-info /cam/depth/camera_info; {FRAMES}", "0.value.intrinsics.0", 96),
    (
        f"{CAMERA} --depth {DEPTH} --depth-info /cam/color/camera_info; {FRAMES}",
        "0.value.depth_intrinsics.0",
        144,
    ),
    ("ingest boxes --scope new --classes cup,orb; objects --scope new", "objects.label", ["orb"]),
    ("ingest boxes --scope new --detections none; objects --scope new", "objects", []),
    (f"{CAMERA} --depth-scale 0.001; objects --scope new", "objects.position_source", ["triangulated"]),
    (f"{BAG} --depth none; {FRAMES}", "value.depth_intrinsics", {None}),
    (f"{BAG} --detector a --captioner b; log labels --scope new", "value.model", {"a"}),
    (f"{BAG} --detector owl --vocabulary toy,orb; objects --scope new", "objects.label", {"orb"}),
    (f"{CAMERA} --image-embedder eyes; log labels --scope new", "0.value.labels.0.appearance.#", 3),
    (f"{BAG} --captioner b; captions --scope new", "captions.text", {"A room, as b sees it."}),
    (f"{VIDEO} --pose -1,2,0 --start 500; {POSES}", "0.value.time,x,y", [500, -1, 2]),
    (f"{VIDEO} --task watch.json; tasks --scope new", "tasks.task", ["watch"]),
    (f"{PHOTOS} --intrinsics 50,50,32,24; {FRAMES}", "value.intrinsics", [[50, 50, 32, 24]]),
    (f"{PHOTOS} --trajectory-axes y-down; {POSES}", "0.value.x,y,z", [0, -40, -7]),
    ("ingest maps --scope new --floor-plan /other; floor-plan --scope new", "floor_plans.name", ["/other"]),
    ("floor-plan maps --topic /other --floor 3 --origin 1,2,0", "floor_plans.0.floor,origin", [3, [1, 2, 0]]),
    ("floor-plan --forget --scope annex", "floor_plans", []),
    ("plot out.svg --floor 3 --scope annex", "objects", 0),
    ("inspect drive --every 1", "frames.total", 3),
    ("correct closure.txt --robot two --trajectory-axes body; find sofa", "objects.0.position", [40, 7, 0]),
    ("settings graph.radius=2 search.near=4; log commands", "-1.value.values", SETTINGS),
    (
        "download drive --detector home --captioner openai:small --vocabulary cup --image-embedder eyes",
        "models.name",
        [DEFAULT_EMBEDDER, "home", "eyes", "drive"],
    ),
    ("status --disk", "disk.spool", 0),
    ("status", "objects", 5),
    ("scopes", "scopes.0.scope", "annex"),
    ("objects --in study", "objects.label", {"cup", "lamp"}),
    ("ignore cup lamp --by ada --reason sure; objects --in study", "objects", []),
    ("ignore --forget dog --scope ignoring", "ignored", []),
    ("synonyms lamp 'old glim' --by ada --reason sure; find old glim", "objects.label", ["lamp"]),
    ("synonyms --forget hound --scope ignoring", "synonyms", []),
    ("alert lit --find lamp --in study --for 5000", "alerts.state", ["pending"]),
    ("alert dark --find lamp --absent; alerts", "alerts.state", ["clear"]),
    ("alert barking --forget --scope ignoring", "alerts", []),
    ("alerts --at 100 --scope ignoring", "alerts.name", ["barking"]),
    ("alerts --as-of 0 --scope ignoring", "alerts", []),
    ("ignored --at 100 --scope ignoring", "ignored", ["dog"]),
    ("ignored --as-of 0 --scope ignoring", "ignored", []),
    *(
        (f"{query} --all --scope ignoring", "objects.label", ["dog"])
        for query in ("objects", "find dog", "near 0 0", "when 1")
    ),
    ("csv out.csv --all --scope ignoring", "objects", 1),
    ("save out.csv --all --scope ignoring", "objects", 1),
    ("find cup --near lamp", "objects.label", ["cup"]),
    ("find cup --near sofa", "objects", []),
    ("find sofa --in study --limit 1", "objects", []),
    ("near 41 -1 --limit 1", "objects.label", ["sofa"]),
    ("near -1 0 --radius 5", "objects.label", {"kettle", "book"}),
    ("when 290 --limit 1", "objects.label", ["sofa"]),
    ("near 0 0 --floor 9", "objects", []),
    ("captions --floor 9", "captions", []),
    ("captions --near 1 -1 --radius 25", "captions.text", [KITCHEN, OFFICE]),
    ("captions --time 290 --limit 2", "captions.text", [LOUNGE, OFFICE]),
    ("captions --since 150 --until 250", "captions.text", [OFFICE]),
    ("captions --robot two", "captions.text", [LOUNGE]),
    ("captions --in study", "captions.text", [OFFICE]),
    ("ask where is the cup --memory graph", "position", [20, 0, 0]),
    ("ask where is the lamp --memory vector", "candidates.object", set()),
    ("ask where is the sofa --now 250", "found", False),
    ("ask where is the sofa --until 250", "found", False),
    ("ask where is the kettle --since 150", "found", False),
    ("ask where were you at 02:01 --zone +02:00 --now 400 --explain", "plan.since", 60),
    ("ask where are you --robot two", "position", [40, 0, 0]),
    ("show {cup} --limit 1", "near.label", ["lamp"]),
    ("history {kettle}", "sightings.time", [100, 101]),
    ("history {kettle} --last 1", "sightings.time", [101]),
    ("changes --since 150 --until 250", "changes.object.label", {"cup", "lamp"}),
    ("review --limit 1", "review.#", 1),
    ("csv out.csv --in study", "objects", 2),
    ("save out.geojson --in study", "objects", 2),
    ("plot out.svg", "objects", 5),
    (f"confirm {{cup}} {SIGNED}", SIGNATURE, ["ada", "sure"]),
    (f"relabel {{cup}} tea cup {SIGNED}", SIGNATURE, ["ada", "sure"]),
    (f"missing {{cup}} {SIGNED}", SIGNATURE, ["ada", "sure"]),
    (f"retract {{cup}} {SIGNED}", SIGNATURE, ["ada", "sure"]),
    (f"merge {{cup}} {{lamp}} {SIGNED}", SIGNATURE, ["ada", "sure"]),
    (f"split {{kettle}} --since 101 {SIGNED}", SIGNATURE, ["ada", "sure"]),
    (f"undo {SIGNED}", SIGNATURE, ["ada", "sure"]),
    ("place hall -1,0 --radius 2; objects --in hall", "objects.label", {"kettle", "book"}),
    ("place attic -1,0 --radius 2 --floor 9; objects --in attic", "objects", []),
    ("place study --forget", "places", []),
    ("correct closure.jsonl --robot two; find sofa", "objects.0.position", [40, 7, 0]),
    (f"join annex --scope new --origin 0,50,0 --robot guest; {POSES}", "value.robot,y", [["guest", 50]]),
    ("purge --scope annex --yes; status --scope annex", "objects", 0),
    ("purge --scope camera --frames --since 2 --until 2 --yes", "frames", 1),
    (
        "retention --frames 1d --inputs 2h --mutations 90s --sightings 1w --apply",
        "frames,inputs,mutations,sightings",
        [86_400, 7200, 90, 604_800],
    ),
    ("task start task.json --scope new", "tasks.task,live", [["fetch", True]]),
    ("task retry tidy g2", "tasks.0.goals.1.status", "pending"),
    ("task change tidy 'g2=at(box, table)'", "tasks.0.goals.1.fact", ["at", "box", "table"]),
    ("task cancel tidy", "tasks.status", ["cancelled"]),
    ("task resume watch --scope watching", "tasks.status", ["open"]),
    ("task watch watch.json --scope watching; log ledger --scope watching", "-1.value.event.type", "watch"),
    ("predicates open 'Open the {{thing}}.' --kind state", "predicates.-1.name,kind", ["open", "state"]),
    (
        "predicates lost Lose. --kind state --undo Find. --opposite found",
        "predicates.-1.name,undo,opposite",
        ["lost", "Find.", "found"],
    ),
    ("goto {sofa} --robot rover; log instructions", "-1.value.robot", "rover"),
    ("bind cup {cup} --one-of-many", "bindings.entity,unique", [["cup", False]]),
    ("edits --as-of {offset}", "edits", []),
    ("places --as-of {offset}", "places", []),
    ("edits --at 100", "edits.kind", ["confirm"]),  # What people say holds for all times.
    ("places --at 100", "places.name", ["study"]),
    ("log poses --start {last_pose}", "value.x", [40]),
    ("audit {match_labels} --topic labels", "chain.0.topic", "labels"),
    ("verify", "digest.#", 64),
    ("diff lab annex", "added.after.label", ["plant"]),
    ("export out.jsonl; ingest out.jsonl --scope new; objects --scope new", "objects.label", EVERYTHING),
    ("backup copy; objects --home copy", "objects.label", EVERYTHING),
    ("rebuild", "objects", 5),
    ("replay --into new --since 150 --until 250; objects --scope new", "objects.label", {"cup", "lamp"}),
    (
        "replay --into new --set graph.radius=2 --set search.near=4; log ledger --scope new",
        "0.value.event.values",
        SETTINGS,
    ),
    ("perceive --scope camera --into new --detector a; log labels --scope new", "value.model", {"a"}),
    (
        "perceive --scope camera --into new --detector owl --vocabulary orb; log labels --scope new",
        "0.value.labels.text",
        ["orb"],
    ),
    (
        "perceive --scope camera --into new --image-embedder eyes; log labels --scope new",
        "0.value.labels.0.appearance.#",
        3,
    ),
    ("perceive --scope camera --into new --captioner none", "captions", 0),
    ("captions kitchen --milvus index.db", "captions.text", [KITCHEN]),
]

# The same, of commands that can be asked of the past. The value is that of time 100.
PAST = [
    ("status", "objects", 2),
    ("objects", "objects.label", {"kettle", "book"}),
    ("find sofa", "objects", []),
    ("near 40 0", "objects.label", {"kettle", "book"}),
    ("when 300", "objects.label", {"kettle", "book"}),
    ("captions", "captions.text", [KITCHEN]),
    ("ask where is the sofa", "found", False),
    ("show {kettle}", "object.sightings", 1),
    ("history {kettle}", "sightings.time", [100]),
    ("changes", "changes.object.label", {"kettle", "book"}),
    ("review", "review.object.label", {"kettle", "book"}),
    ("plot out.svg", "objects", 2),
    ("csv out.csv", "objects", 2),
    ("save out.csv", "objects", 2),
    ("tasks", "facts", []),
    ("why on cup tray", "supports", []),
]
CASES += [(f"{line} {then}", *rest) for line, *rest in PAST for then in ("--at 100", "--as-of {offset}")]

LINES = [lines.split("; ")[0] for lines, *_ in CASES]


def gives(*lines):
    """Run the test once with each command line, as its `line`, and count the options in it as given."""
    LINES.extend(lines)
    return pytest.mark.parametrize("line", lines)


def pick(value, path):
    """Follow a dotted path into JSON. A name is looked up in every item of a list, and `a,b` takes both."""
    step, _, rest = path.partition(".")
    if not step:
        return value
    if step == "#":
        return len(value)
    if isinstance(value, list):
        is_index = step.lstrip("-").isdecimal()
        return pick(value[int(step)], rest) if is_index else [pick(item, path) for item in value]
    return [value[name] for name in step.split(",")] if "," in step else pick(value[step], rest)


def write_recordings(root):
    make, grey = bags.Messages(), np.zeros((4, 4), np.uint8)
    more = [
        ("/visual/odom", START, make.odometry(START, bags.MAP_ODOM, "visual_odom")),
        ("/rear", START, make.image(START, "color_optical", grey, "mono8")),
    ]
    bags.write(root / "drive", [*more, *bags.drive(2, width=160)])
    odd = [("/tf_static", START, make.tf(0, ("base_link", "cam", bags.MOUNT)))]
    for step in range(20):
        time, base = START + step / 10, bags.RigidTransform.planar(step % 15 / 10, 0, 0)
        odd += (
            ("/odom", time, make.odometry(time, base)),
            ("/cam", time, make.image(time - 9, "cam", grey, "mono8")),
        )
    bags.write(root / "odd", odd)
    bags.write(root / "maps", [(topic, START, make.grid(START, [[0]])) for topic in ("/map", "/other")])
    vision = CameraMessages()
    boxes = "/boxes", START, vision.boxes(START, "base_link", "1", (2, 0, 1), (1, 1, 1))
    bags.write(root / "boxes", [*bags.drive(1, camera_hz=0), boxes], store=vision.store)
    with av.open(root / "clip.mp4", "w") as video:
        stream = video.add_stream("mpeg4", rate=10, width=64, height=48)
        picture = av.VideoFrame.from_ndarray(np.zeros((48, 64, 3), np.uint8))
        video.mux([*stream.encode(picture), *stream.encode()])
    (root / "task.json").write_text(json.dumps(task("at cup shelf", name="fetch")))
    (root / "watch.json").write_text(json.dumps(task("at block table", name="watch", watch=WATCH)))
    (root / "closure.jsonl").write_text(json.dumps(pose(300, 40, 7)))
    (root / "closure.txt").write_text("300 40 7 0 0 0 0 1\n")
    (root / "photos").mkdir()
    (root / "photos" / "300.0.png").write_bytes(PICTURE)
    stand_in.write_model(root / "eyes")
    (root / "kafka.properties").write_text("linger.ms=1\n")


def fill(home):
    """Fill five scopes, and return the values that command lines name in braces."""

    def scope(name):
        return Memory(home, scope=name, kafka="", milvus="")

    with scope("annex") as memory:
        memory.append(*frame(400, 1, 0, "plant"), caption(400, "A shed."), floor_plan(floor=3))
    with scope("camera") as memory:
        seen = {"type": "frame", "image": PICTURE, "detections": [{"text": "box", "box": [10, 10, 30, 30]}]}
        memory.append(*(event for time in (1, 2, 3) for event in (pose(time), {**seen, "time": time})))
        names = {"mutation": next(memory.log("mutations")).offset}
    with scope("ignoring") as memory:
        memory.append(*frame(1, 0, 0, "dog"))
        memory.ignore("dog")
        memory.synonyms("dog", "hound")
        memory.alert("barking", find="dog")
    with scope("watching") as memory:
        memory.append(task("at block table", name="watch", watch=WATCH, waits=True))
    with scope("lab") as memory:
        memory.append(task("on cup tray", "at box shelf"))
        memory.append(*frame(100, 0, 0, "kettle", "book"), caption(100, KITCHEN))
        names |= {"offset": memory.verify().offset, "match_labels": next(memory.log("labels")).offset}
        memory.append(*frame(101, 0, 0, "kettle"), *frame(200, 20, 0, "cup", "lamp"), caption(200, OFFICE))
        memory.append(pose(300, 40, robot="two"), labels(300, "sofa", robot="two"))
        memory.append(caption(300, LOUNGE, robot="two"))
        memory.append(relation(301, "on cup tray", source="operator"), report(302, "g1"))
        memory.append(*(report(time, "g2", "failed") for time in (303, 304, 305)))
        memory.name_place("study", centre=(20, 0), radius=3)
        names |= {thing.label: thing.id for thing in memory.objects()}
        memory.confirm(names["sofa"])
        return {**names, "last_pose": list(memory.log("poses"))[-1].offset}


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """A folder with a home and with every file that a command line names, and the values for its braces."""
    root = tmp_path_factory.mktemp("options")
    write_recordings(root)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("waylog.api.wiring.MiniLM", lambda: MODEL)
        return root, fill(root / "home")


@dataclass
class Shell:
    """Runs command lines in a copy of the original folder."""

    original: Path
    names: dict
    place: Place
    monkeypatch: pytest.MonkeyPatch

    def enter(self, name):
        self.monkeypatch.chdir(shutil.copytree(self.original, self.place.home / name))

    def words(self, line):
        """The shared options follow the command's name, and the line's own come later and so count."""
        words = shlex.split(line.format(**self.names))
        depth = len(command_of(line))
        return [*words[:depth], *shlex.split(SHARED), *words[depth:]]

    def run(self, words, typed=None):
        result = CliRunner().invoke(main, words, typed, catch_exceptions=False)
        assert result.exit_code == 0, result.output
        assert "Traceback" not in result.output
        return result.stdout

    def text(self, line):
        """Here the shared options come before the command's name."""
        return self.run(shlex.split(f"{SHARED} {line.format(**self.names)}"))

    def json(self, line, typed=None):
        output = self.run([*self.words(line), "--json"], typed)
        printed = [json.loads(row) for row in output.removeprefix(f" {typed}").splitlines()]  # Less its echo.
        return printed if line.startswith("log ") else printed[0]

    def start(self, line, **options):
        return self.place.start(*self.words(line), "--json", env=OVERRIDDEN, **options)

    def memory(self, scope="lab"):
        return self.place.memory(home="home", scope=scope, kafka="")


@pytest.fixture
def shell(original, local, monkeypatch):
    root, names = original
    stand_in.install(monkeypatch, local.home / "cache")
    for name, value in OVERRIDDEN.items():
        monkeypatch.setenv(name, value)
    shell = Shell(root, dict(names), local, monkeypatch)
    shell.enter("first")
    return shell


def command_of(line):
    """The words of the line that name its command."""
    path, command = (), main
    for word in line.split():
        if word not in getattr(command, "commands", ()):
            break
        path, command = (*path, word), command.commands[word]
    return path


def flags(command=main, path=()):
    """Every command as (its path, None), and every spelling of its options as (its path, the flag)."""
    for option in command.params:
        if isinstance(option, click.Option):
            yield from ((path, flag) for flag in (*option.opts, *option.secondary_opts))
    if isinstance(command, click.Group):
        for name, child in command.commands.items():
            yield from flags(child, (*path, name))
    else:
        yield path, None


def test_every_command_and_option_has_a_case():
    """`inspect` shares the very options of `ingest`, so those count for it."""
    given = {
        (command_of(line), word)
        for line in LINES
        for word in (None, *f"{line} {SHARED} {PRIVACY} --json".split())
    }
    given |= {(("inspect",), word) for path, word in given if path == ("ingest",)}
    assert [" ".join((*path, flag or "")) for path, flag in flags() if (path, flag) not in given] == []


@pytest.mark.parametrize(("lines", "path", "expected"), CASES, ids=[lines for lines, *_ in CASES])
def test_a_command_line_has_its_effect_and_prints_json_or_text(shell, lines, path, expected):
    first, *checks = lines.split("; ")
    *_, printed = map(shell.json, (first, *checks))
    found = pick(printed, path)
    assert (set(found) if isinstance(expected, set) else found) == expected
    shell.enter("second")
    assert shell.text(first).strip()


@pytest.mark.parametrize(("line", "path", "past"), PAST, ids=[line for line, *_ in PAST])
def test_the_present_differs_from_the_past(shell, line, path, past):
    """Otherwise the cases of `--at` and `--as-of` would pass if those were ignored."""
    found = pick(shell.json(line), path)
    assert (set(found) if isinstance(past, set) else found) != past


@gives("--version")
def test_the_version(shell, line):
    assert shell.text(f"--json {line}").split()[-1] == version("waylog")


def test_every_command_has_help(shell):
    for path in {path for path, _ in flags()}:
        assert shell.run([*path, "--help"]).startswith(" ".join(("Usage: main", *path)))


@pytest.mark.parametrize(
    "line", ["objects --in", "find cup --near", "ask where are you --robot", "ingest drive --robot"]
)
def test_a_name_that_is_not_utf8_is_refused(shell, line):
    result = CliRunner().invoke(main, [*shell.words(line), LATIN_1], catch_exceptions=False)
    assert result.exit_code == 1
    assert "caf" in result.stderr.splitlines()[-1]


@pytest.mark.parametrize("command", ["csv", "export"])
def test_a_file_may_have_a_name_that_is_not_utf8(shell, command):
    assert shell.text(f"{command} {LATIN_1}").endswith(" to caf\\udce9.\n")
    assert "kettle" in Path(LATIN_1).read_text()


@gives("audit {mutation} --scope camera --save seen.jpg")
def test_audit_saves_the_frame(shell, line):
    shell.json(line)
    assert decoded(Path("seen.jpg").read_bytes()).shape == (48, 64, 3)


@gives("find --image ball.png --scope new")
def test_find_takes_a_photo(shell, line):
    Path("ball.png").write_bytes(scenes.photo("red", "ball"))
    recording = scenes.recording(shell.place, scenes.shots([1], *scenes.ROOM))
    shell.json(f"ingest {recording} --scope new --image-embedder eyes")
    assert scenes.BALL.is_at(pick(shell.json(line), "objects.0.position"))


@pytest.mark.kafka
@gives(
    "ingest closure.jsonl --home new --kafka {kafka} --topic-prefix {prefix} --kafka-config kafka.properties"
)
def test_the_log_can_be_on_kafka(shell, kafka, line):
    shell.names |= {"kafka": kafka, "prefix": shell.place.prefix}
    shell.json(line)
    reader = shell.place.memory(scope="lab", kafka=kafka)
    assert pick(values(reader, "poses"), "y") == [7]


@gives(
    "ask where is the sofa --agent --model small --steps 2 --timeout 30 --allow-navigation "
    """--extra-body '{{"seed": 7}}'"""
)
def test_the_agent_answers(shell, monkeypatch, line):
    with scripted(monkeypatch, calls("objects_by_label", text="sofa"), cites_the_last_result) as requests:
        assert shell.json(line)["position"] == [40, 0, 0]
    assert pick(requests, "model,seed") == [["small", 7]] * 2
    assert "navigate" in offered(requests[0])


@gives(
    "task draft 'Shelve the mug' --entity mug --entity rack --name shelve --model small --start "
    """--extra-body '{{"seed": 7}}' --zone Asia/Tokyo"""
)
def test_a_drafted_task_starts(shell, monkeypatch, line):
    with scripted(monkeypatch, answer("on mug rack")) as requests:
        overview = shell.json(line, typed="y\n")
    assert {task["task"]: pick(task, "goals.fact") for task in overview["tasks"]}["shelve"] == [
        ["on", "mug", "rack"]
    ]
    assert pick(requests, "model,seed") == [["small", 7]]


@gives("eval questions set")
def test_a_set_of_questions_is_scored(shell, line):
    write_set(Path("set"))
    assert pick(shell.json(line), "right,total") == [2, 3]


@gives("eval navqa {folder} --memory graph --memory vector --span drive --agent --model small")
def test_navqa_runs_what_is_chosen(shell, monkeypatch, folder, line):  # noqa: F811
    shell.names["folder"] = folder
    with scripted(monkeypatch, calls("give_answer", found=False, text="No.", records=[])) as requests:
        runs = pick(shell.json(line), "runs.agent,span,memory")
    assert runs == [[agent, "drive", mode] for agent in (False, True) for mode in ("graph", "vector")]
    assert set(pick(requests, "model")) == {"small"}


@gives(
    "eval rooms scenes --set graph.radius=0.01 --picture map.svg",
    "eval cars scenes --set graph.radius=0.01 --picture map.svg",
)
def test_a_map_is_scored_under_other_settings_and_drawn(shell, line):
    write_room(Path("scenes"))
    write_street(Path("scenes"))
    assert shell.json(line)["objects"] > shell.json(line.partition(" --set")[0])["objects"]
    assert "the truth, with recall" in Path("map.svg").read_text()


@gives("eval rooms scenes --image-embedder none")
def test_a_room_is_searched_only_if_an_image_embedder_or_none_is_named(shell, line, monkeypatch):
    write_room(Path("scenes"))
    inventory = Path("scenes/inventory.json")
    searches = {"queries": [{"text": "chair", "answers": ["chair"]}], "absent": ["giraffe"]}
    inventory.write_text(json.dumps(json.loads(inventory.read_text()) | searches))
    assert pick(shell.json(line), "searches.text,absent") == [
        {"total": 1, "right": 1, "sure_right": 1, "sure_wrong": 0},
        {"total": 1, "right": 1, "sure_right": 0, "sure_wrong": 0},
    ]
    monkeypatch.delenv("WAYLOG_IMAGE_EMBEDDER")  # The variable names one too.
    assert "searches" not in shell.json("eval rooms scenes")


@gives("eval repair --seed 1 --episodes 2")
def test_repair_runs_so_many_episodes(shell, line):
    assert shell.json(line) == json.loads(json.dumps(repair.evaluate(1, 2)))
    assert re.search(r"^total +2 ", shell.text(line), re.MULTILINE)


@gives("eval repair --episodes 1 --cameras 2 --set gate.dwell=0")
def test_repair_takes_cameras_and_settings(shell, line):
    result = shell.json(line)
    assert result == json.loads(json.dumps(repair.evaluate(0, 1, 2, {"gate.dwell": 0})))
    assert result["longest_delay"] < 3


@gives("eval changes --seed 1 --errors --sparse", "eval changes --seed 1 --no-errors --no-sparse")
def test_changes_are_scored(shell, monkeypatch, line):
    """The robots look round with fewer frames, which takes a fraction of the time."""
    for name in ("THOROUGH", "SPARSE"):
        monkeypatch.setattr(scoring, name, getattr(scoring, name)._replace(frames_per_turn=1))
    text = shell.text(line)
    assert len(re.findall(r"^total +50 +50$", text, re.MULTILINE)) == (1 if "--no-sparse" in line else 2)
    assert bool(re.search(r"^detector: misnamed +0(\.0+)?$", text, re.MULTILINE)) == ("--no-errors" in line)


@gives("eval recall --seed 1 --clips 1")
def test_recall_runs_so_many_clips(shell, monkeypatch, line):
    monkeypatch.setattr(recall, "CUES", 1)
    assert re.search(r"^total +1 +1$", shell.text(line), re.MULTILINE)


@gives(
    "eval hidden --seed 1 --clips 1 --mil --save clips",
    "eval hidden --seed 1 --clips 1 --no-mil --save clips",
)
def test_hidden_saves_the_games_of_its_seed(shell, line):
    assert ("MIL" in shell.text(line)) == ("--mil" in line)
    assert sorted(path.stem for path in Path("clips").glob("*.mp4")) == ["hard-0", "plain-0"]
    assert Path("clips/plain-0.json").read_text() == json.dumps(
        hidden.make_game(1, "plain", 0).task, indent=1
    )


@gives("eval transport --seed 1")
def test_transport_reaches_its_goals(shell, line):
    assert shell.text(line).endswith("The goals were reached.\n")


def logged(process, start):
    """Wait for the process to log a message that starts so, and return that entry."""
    earlier = []
    for row in process.stderr:
        if row.startswith("{") and (entry := json.loads(row))["message"].startswith(start):
            return entry
        earlier.append(row)
    pytest.fail("".join(earlier))


def stop(process):
    process.terminate()
    _, errors = process.communicate(timeout=60)
    assert (process.returncode, "traceback" in errors.lower()) == (0, False), errors


@gives(
    "run --scope new --executor skills:act --robot two --metrics 127.0.0.1:{port} "
    "--detector none --vocabulary cup --captioner openai:small --image-embedder none"
)
def test_run_executes_perceives_and_counts_until_it_is_stopped(shell, monkeypatch, line):
    Path("skills.py").write_text("def act(instruction):\n    print(instruction.text, flush=True)\n")
    [shell.names["port"]], memory = free_ports(1), shell.memory("new")
    with scripted(monkeypatch, says("A red wall.")) as requests:
        process = shell.start(line)
        logged(process, "Running")
        memory.start_task(task("on cup tray", name="other"))
        memory.start_task(task("on box shelf", robot="two"))
        memory.append(pose(1), {"type": "frame", "time": 1, "image": PICTURE}, wait=False)
        assert process.stdout.readline() == "Put the box on the shelf.\n"
        assert pick(eventually(lambda: values(memory, "captions")), "text") == ["A red wall."]
        with urlopen(f"http://127.0.0.1:{shell.names['port']}/metrics") as reply:
            assert b"waylog_records_read" in reply.read()
        stop(process)
    assert pick(requests, "model") == ["small"]


@gives("run webhook --scope ignoring --webhook {url}")
def test_run_posts_alerts_until_it_is_stopped(shell, line):
    with receiving() as receiver:
        shell.names["url"] = receiver.url
        process = shell.start(line)
        assert pick(eventually(lambda: receiver.taken), "name") == ["barking"]
        stop(process)


@gives("serve --host localhost --port 0 --allow-host one.test --allow-host two.test")
def test_serve_answers_to_its_names_until_it_is_stopped(shell, monkeypatch, line):
    monkeypatch.setenv("WAYLOG_TOKEN", "secret")
    process = shell.start(line)
    url = logged(process, "Serving")["url"]
    assert re.fullmatch(r"http://localhost:\d+", url)
    for name in ("one.test", "two.test"):
        headers = {"Host": name, "Authorization": "Bearer secret"}
        with urlopen(Request(f"{url}/api/status", headers=headers)) as reply:
            assert json.load(reply)["objects"] == 5
    stop(process)


@gives("mcp --robot robot --memory graph --allow-navigation")
def test_mcp_offers_the_chosen_tools_until_its_input_ends(shell, line):
    process = shell.start(line)

    def request(method, **params):
        message = {"jsonrpc": "2.0", "id": method, "method": method, "params": params}
        print(json.dumps(message), file=process.stdin, flush=True)
        return json.loads(process.stdout.readline())["result"]

    client = {"name": "test", "version": "1"}
    request("initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo=client)
    tools = set(pick(request("tools/list"), "tools.name"))
    assert tools & {"navigate", "objects_by_label", "captions_by_text"} == {"navigate", "objects_by_label"}
    poses = request("tools/call", name="robot_pose", arguments={})
    assert pick(poses, "structuredContent.records.position.0") == [20]
    _, errors = process.communicate(timeout=60)
    assert (process.returncode, errors) == (0, "")


@gives(
    "ros --detector none --captioner none --vocabulary cup --image-embedder none --ros-args -p map_frame:=map"
)
def test_without_ros_its_options_are_taken_and_it_says_what_is_missing(shell, line):
    """The node itself is tested in `tests/ros`."""
    without_ros = "import sys; sys.modules['rclpy'] = None; from waylog.cli import main; main()"
    _, errors = shell.start(line, program=("-c", without_ros)).communicate(timeout=60)
    assert re.fullmatch(r"Error: `waylog ros` needs ROS 2.*setup\.bash.*\n", errors)
