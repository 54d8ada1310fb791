"""From the frames of a watched camera to persistent identities, and the relations between them."""

from waylog.errors import needs_extra

with needs_extra("vision", "Tracking"):
    import cv2

# Its pictures are small, and a fleet's workers share their cores.
cv2.setNumThreads(1)
