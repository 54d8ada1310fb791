"""What is implausible in the links that place a robot and its cameras."""

import re
from collections.abc import Collection, Iterator

from waylog.connectors.choices import Choice
from waylog.connectors.ros2.bag_tf import TfSample
from waylog.connectors.ros2.messages.poses import FrameIds
from waylog.connectors.ros2.messages.transforms import TransformBuffer, TransformLink, link_name

Z_DOWN_NAME = re.compile(r"(?<![a-z])(ned|frd)(?![a-z])", re.IGNORECASE)


def used_links(tree: TransformBuffer, frames: FrameIds, cameras: Collection[str]) -> list[TransformLink]:
    """Return the links from the world, or else from the base, to the robot and its cameras."""
    paths = tree.paths(frames.world or frames.base or "")
    return list({link: None for end in (frames.base or "", *cameras) for link, _ in paths.get(end, [])})


def conflicts(sample: TfSample, topics: Collection[str], links: list[TransformLink]) -> Iterator[Choice]:
    """Yield a doubt for each of the links that these tf topics contradict."""
    ignored = sorted(sample.second_parents(topics))
    for link in links:
        for parent in (parent for parent, child in ignored if child == link.child):
            why = f"as {link.child} has two parents in tf, and {link.parent} is used"
            option = f"--map-frame {parent}"
            yield Choice("poses", link_name(parent, link.child), why, False, option, doubtful=True)
        if link.is_static and sample.is_remounted(topics, link.child):
            why = (
                "which static tf mounts in several ways. Each holds from when it was recorded, "
                "so record only the right one if the mount did not change"
            )
            yield Choice("poses", link.child, why, doubtful=True)


def upside_down(tree: TransformBuffer, frames: FrameIds, cameras: Collection[str]) -> Iterator[Choice]:
    """Yield a doubt if the world seems to have z down: by its name, or as the robot stands on its head."""
    world, base = frames
    if not world:
        return
    ends = [frame for frame in cameras if "optical" in frame]
    poses = [pose for frame in ends if (pose := tree.lookup(world, frame, 0.0))]
    is_inverted = bool(poses) and all(pose.rotation[2, 1] > 0.7 and pose.translation[2] < 0 for pose in poses)
    body = tree.lookup(world, base, 0.0) if base and base not in cameras else None
    is_on_head = body and not Z_DOWN_NAME.search(base or "") and body.rotation[2, 2] < -0.7
    if Z_DOWN_NAME.search(world) or is_inverted or is_on_head:
        why = (
            "which seems to have z down (NED), is used as it is, so heights and turns have the wrong sign. "
            "If tf links it to a frame with z up, name that with --map-frame"
        )
        yield Choice("poses", world, why, doubtful=True)


def dropouts(links: list[TransformLink], odometry: str | None) -> Iterator[Choice]:
    """Yield a doubt for each link that fell silent while it moved. `odometry` may stand in for tf."""
    for link in links:
        if link.dropout:
            seconds, start = link.dropout
            why = f"which is silent for {seconds:.1f} s from {start:.3f} while it moves, so has no pose there"
            option = f"--odometry {odometry}" if odometry and link.is_tf else None
            yield Choice("poses", link_name(link.parent, link.child), why, option=option, doubtful=True)
