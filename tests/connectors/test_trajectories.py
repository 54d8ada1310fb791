"""Trajectories in TUM's and KITTI's text formats."""

import math

import numpy as np
import pytest

import waylog
from tests.support import labels, pose
from waylog import InvalidInputError
from waylog.connectors.files.formats import open_recording
from waylog.connectors.files.options import IngestOptions
from waylog.perception.transform import BASE_TO_OPTICAL, RigidTransform

PATH = [(100.5, 0, 0, 0), (101.5, 1.5, 0.25, 0.5), (102.5, 2, 1, 1.25)]
BODIES = [RigidTransform.planar(x, y, yaw) for _, x, y, yaw in PATH]
OPTICAL = [body @ BASE_TO_OPTICAL for body in BODIES]
Y_DOWN = [BASE_TO_OPTICAL.inverse @ camera for camera in OPTICAL]


def tum(transforms=BODIES):
    rows = ([time, *transform.placement] for (time, *_), transform in zip(PATH, transforms, strict=True))
    return "".join(" ".join(map(str, row)) + "\n" for row in rows)


def kitti(transforms=Y_DOWN):
    return "".join(" ".join(f"{n:e}" for n in np.column_stack(each).ravel()) + "\n" for each in transforms)


@pytest.fixture
def file(tmp_path):
    def write(text, name="poses.txt"):
        (tmp_path / name).write_bytes(text.encode())
        return tmp_path / name

    return write


def poses_in(path, **options):
    with open_recording(path, IngestOptions(**options)) as recording:
        return np.array([(event.time, event.x, event.y, event.yaw) for event in recording.events])


def doubts(path):
    return [choice.option for choice in waylog.inspect(path).choices if choice.doubtful]


SPELLINGS = {
    "comments": "# ground truth\n# timestamp tx ty tz qx qy qz qw\n" + tum().replace("\n", " # fine\n"),
    "commas": tum().replace(" ", ", "),
    "tabs": tum().replace(" ", "\t").replace("\n", "\t\n"),
    "windows": "\ufeff" + tum().replace("\n", "\r\n\r\n"),
    "carriage returns": tum().replace("\n", "\r"),
    "decimal commas": tum().replace(" ", ";").replace(".", ",").replace("\n", "\n;;;;;;;\n"),
    "decimal commas and spaces": tum().replace(".", ","),
    "quotes": "".join('"' + line.replace(" ", '","') + '"\n' for line in tum().splitlines()),
    "title and header": "Run 3\n\ntime,x,y,z,qx,qy,qz,qw\n" + tum().replace(" ", ","),
    "backwards": "\n".join(reversed(tum().splitlines())),
    "EuRoC": "#timestamp [ns], p_RS_R_x [m], p_RS_R_y [m], p_RS_R_z [m], q_RS_w [], q_RS_x [], q_RS_y [], "
    "q_RS_z [], v_RS_R_x [m s^-1]\n"
    + "".join(f"{t * 1e9:.0f},{x},{y},0,{math.cos(a / 2)},0,0,{math.sin(a / 2)},9\n" for t, x, y, a in PATH),
    "pandas": ",time,x,y,z,qx,qy,qz,qw\n"
    + "".join(f"{n},{row.replace(' ', ',')}\n" for n, row in enumerate(tum().splitlines())),
    "planar": "time,x,y,yaw\n" + "".join(f"{t},{x},{y},{a}\n" for t, x, y, a in PATH),
    "units": "t,x[mm],y_cm,z,theta (degrees)\n"
    + "".join(f"{t},{x * 1000},{y * 100},0,{math.degrees(a)}\n" for t, x, y, a in PATH),
    "a time in two columns": "stamp.sec stamp.nanosec x y z qx qy qz qw\n"
    + "".join(row.replace(".5 ", " 500000000 ", 1) + "\n" for row in tum().splitlines()),
    **{
        f"4 by 4 in {order}'s order": "".join(
            " ".join(map(str, [t, *np.vstack([np.column_stack(body), [0, 0, 0, 1]]).ravel(order)])) + "\n"
            for (t, *_), body in zip(PATH, BODIES, strict=True)
        )
        for order in "CF"
    },
    "a camera": tum(OPTICAL),
    "a camera from its first pose": tum(Y_DOWN),
    "a time and a matrix": "".join(f"{100.5 + n} {row}\n" for n, row in enumerate(kitti().splitlines())),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_spelling_gives_the_same_poses_with_no_doubt(file, spelling):
    path = file(SPELLINGS[spelling])
    assert poses_in(path) == pytest.approx(np.array(PATH), abs=1e-5)
    assert doubts(path) == []


@pytest.mark.parametrize("transforms", [Y_DOWN, BODIES])
def test_kittis_times_come_from_the_file_beside_it_or_are_doubted(file, transforms):
    path = file(kitti(transforms))
    assert list(poses_in(path, start=5)[:, 0]) == [5, 5.1, 5.2]
    assert doubts(path) == ["--start"]
    file("1.005e+02\n1.015e+02\n1.025e+02\n", "times.txt")
    assert poses_in(path) == pytest.approx(np.array(PATH), abs=1e-5)
    file("1\n2\n", "times.txt")
    with pytest.raises(InvalidInputError, match=r"has 2 times, but .* has 3 rows"):
        poses_in(path)


def test_axes_that_the_motion_does_not_settle_are_doubted_and_can_be_named(file):
    path = file("1 0 0 0 0 0 0 1\n2 0 0 1 0 0 0 1\n")
    assert doubts(path) == ["--trajectory-axes"]
    assert (poses_in(path)[1, 1], poses_in(path, trajectory_axes="body")[1, 1]) == (1, 0)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("0 0 0 0 0 0 1\n", "Line 1 has 7 values"),
        ("# t\n1,5,0,5,0,0,0,0,1\n", "Line 2 has 9 values"),
        ("1 0 0 2 0 1 0 0 0 0 1 0 5 0 0 1\n", "is not 0 0 0 1"),
        ("1 2 3 4 5 6 7 8\n", "no rotation: their length is 13.2"),
        ("1 0 0 0 1 0 0 0 1 5 6 7\n", "not a rotation and a translation"),
    ],
)
def test_an_unclear_file_is_refused_with_the_cause(file, text, cause):
    with pytest.raises(InvalidInputError, match=cause):
        poses_in(file(text))


@pytest.mark.slow
def test_a_bad_row_costs_ingest_that_row_and_correct_everything(file, memory):
    path = file(tum() + "103 nan 0 0 0 0 0 1\n104 1\n")
    result = memory.ingest(path)
    assert (result.appended, result.rejected) == ({"poses": 3}, 2)
    with pytest.raises(InvalidInputError, match=r"Line 4 of .* 'nan' is not a number"):
        memory.correct(path)


@pytest.mark.parametrize("text", ["# optimised\n" + tum(), tum(OPTICAL), kitti()], ids=range(3))
@pytest.mark.slow
def test_correct_moves_objects_as_the_same_poses_in_json_do(local, file, memory, text):
    cup = {"text": "cup", "position": [3, 0, 1]}
    memory.ingest(local.file([*(pose(time, x=n) for n, (time, *_) in enumerate(PATH)), labels(102.5, cup)]))
    assert memory.correct(file(text)).poses == 3
    [moved] = memory.objects()
    assert moved.position == pytest.approx((2 + math.cos(1.25), 1 + math.sin(1.25), 1), abs=1e-4)
    memory.correct(local.file([pose(time, x=x, y=y, yaw=yaw) for time, x, y, yaw in PATH]))
    assert memory.objects()[0].position == pytest.approx(moved.position, abs=1e-4)


def test_correct_makes_up_no_times(local, file, memory):
    memory.ingest(local.file([pose(0), pose(1)]))
    with pytest.raises(InvalidInputError, match=r"3 rows cannot be matched with the robot's 2 poses"):
        memory.correct(file(kitti()))


@pytest.mark.parametrize(
    "header",
    [
        "id x y z qw qx qy qz",
        "# Format: time tx ty tz qw qx qy qz",
        "time x y z w x y z",
        "t x y z w qx qy qz",
    ],
)
def test_a_header_that_puts_w_first_is_heeded(file, header):
    rows = "".join(f"{t} {x} {y} 0 {math.cos(a / 2)} 0 0 {math.sin(a / 2)}\n" for t, x, y, a in PATH)
    assert poses_in(file(f"{header}\n{rows}")) == pytest.approx(np.array(PATH), abs=1e-5)


@pytest.mark.parametrize("transforms", [BODIES, OPTICAL, Y_DOWN, BODIES[:1] * 3], ids=range(4))
def test_w_first_without_a_header_is_doubted(file, transforms):
    rows = "".join(
        " ".join(row[n] for n in (0, 1, 2, 3, 7, 4, 5, 6)) + "\n"
        for row in map(str.split, tum(transforms).splitlines())
    )
    assert doubts(file(rows)) == [None, "--trajectory-axes"]
    assert doubts(file("time x y z qw qx qy qz\n" + rows)) == []


@pytest.mark.parametrize("text", ["t,x,y,yaw\n1,0,0,0\n2,1,0,90", "t,x[px],y,yaw\n1,0,0,0"])
def test_unclear_units_are_doubted(file, text):
    assert doubts(file(text)) == [None]


@pytest.mark.parametrize(("zone", "expected"), [("", [None]), ("Z", [])])
def test_dates_without_a_zone_are_doubted(file, zone, expected):
    file("".join(f"2026-03-01 14:30:0{n}{zone}\n" for n in range(3)), "times.txt")
    assert doubts(file(kitti())) == expected


def test_numbered_quaternion_columns_are_not_guessed(file):
    with pytest.raises(InvalidInputError, match="which of the quaternion's columns is w"):
        poses_in(file("time x y z q0 q1 q2 q3\n" + tum()))


@pytest.mark.parametrize(
    "form", ["{n} {time}", "{n:05} {time} 20", "{time} {n}", "{time},{n}.png", "{n}.png {time}"]
)
def test_a_file_of_times_may_have_other_columns(file, form):
    rows = (form.format(n=n, time=time) for n, (time, *_) in enumerate(PATH))
    file("\n".join(["Times of run 3", "frame time", *rows]), "times.txt")
    assert poses_in(file(kitti())) == pytest.approx(np.array(PATH), abs=1e-5)


@pytest.mark.parametrize("times", ["100,5\n101,5\n102,5", "0,0\n0,1\n0,2", "7 500\n7 900\n8 300"])
def test_times_whose_column_is_unclear_are_refused(file, times):
    file(times, "times.txt")
    with pytest.raises(InvalidInputError, match="one time to a row"):
        poses_in(file(kitti()))


@pytest.mark.parametrize(
    "times", ["0,\n1,2.5\n2,3.5", "0,n/a\n1,2.5\n2,3.5", "1\n#REF!\n2", '0,"1,000.5"\n1,"1,001.5"']
)
def test_a_bad_time_is_named_and_not_skipped(file, times):
    file(times, "times.txt")
    with pytest.raises(InvalidInputError, match=r"Line [12] of .*times"):
        poses_in(file(kitti()))


def test_milliseconds_from_zero_are_doubted(file):
    assert doubts(file("".join(f"{33 * n} {n / 100} 0 0 0 0 0 1\n" for n in range(3)))) == [None]


def test_a_camera_that_looks_straight_down_heads_to_the_top_of_its_picture(file):
    down = RigidTransform.of([0, 0, 0, -math.sqrt(0.5), 0, 0, math.sqrt(0.5)])
    wobble = RigidTransform.of([0, 0, 0, 0, 0.001, 0, 1])
    path = file(tum([camera @ down @ wobble for camera in OPTICAL]))
    assert poses_in(path) == pytest.approx(np.array(PATH), abs=1e-3)


def test_json_lines_that_begin_in_the_middle_of_a_vector_are_no_trajectory(file):
    found = waylog.inspect(file('0.1, 0.2, 0.3, 0.4]}\n{"type": "pose", "time": 1, "x": 0, "y": 0}\n'))
    assert (found.events, found.rejected) == ({"poses": 1}, 1)
