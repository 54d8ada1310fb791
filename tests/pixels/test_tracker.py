import io

from PIL import Image, ImageFilter

from tests.pixels.scenes import RATE, RED, YELLOW, image
from waylog.perception import pictures
from waylog.perception.tracking.colours import TrackingImage
from waylog.perception.tracking.tracker import Tracker
from waylog.schemas.watches import Target

ORANGE = (222, 122, 30)


def block(x, width=16):
    return ORANGE, (x, 10, x + width, 26)


def last_box(*scenes):
    tracker = Tracker([Target(name="block", box=list(block(10)[1]))])
    for number, scene in enumerate(scenes):
        soft = Image.open(io.BytesIO(image(*scene))).filter(ImageFilter.GaussianBlur(1))
        things = tracker.follow(TrackingImage(pictures.encode_jpeg(soft)), number / RATE, ())
    return things["block"].box


def test_the_seam_between_two_colours_is_not_taken_for_a_thing_of_their_blend():
    red_on_yellow = (YELLOW, (60, 40, 110, 85)), (RED, (78, 55, 92, 69))
    assert last_box([block(10)], red_on_yellow, red_on_yellow) is None


def test_a_thing_that_jumps_is_not_held_back_by_a_scrap_of_its_colour():
    assert abs(last_box([block(10)], [block(10, width=7), block(120)]).left - 120) <= 1
